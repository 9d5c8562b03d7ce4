"""A study on Spark, with dda at the same path on every machine: spark-submit --master MASTER spark.py.

Each task pipes one statement through dda, so the workers need no shared file system.
"""

import json
import shlex
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from pyspark.sql import SparkSession

STUDY = "study bahadur K=each(2, 4) design=each(ind, dif) models=[cart, foim, hierm] folds=2 reps=2000"
SHARDS = 8
DDA = shutil.which("dda") or "dda"

context = SparkSession.builder.appName("dda study").getOrCreate().sparkContext
statements = context.parallelize([f"{STUDY} shard={place}/{SHARDS}" for place in range(1, SHARDS + 1)], SHARDS)
lines = statements.pipe(shlex.join([DDA, "--format", "json", "--threads", "1"]), checkCode=True).collect()
shards = [line for line in lines if json.loads(line).get("name") == "study"]

with TemporaryDirectory() as folder:
    for place, shard in enumerate(shards):
        Path(folder, f"{place}.json").write_text(shard, encoding="utf-8")
    subprocess.run([DDA, "-e", f'merge "{folder}/*.json"; save "study.csv"'], check=True)
