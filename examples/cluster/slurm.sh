#!/usr/bin/env bash
# A study as a Slurm job array. From this folder:
#   array=$(sbatch --parsable slurm.sh)
#   sbatch --dependency="afterok:$array" --wrap "dda -e 'merge \"shard*.csv\"; save \"study.tex\"'"
#SBATCH --array=1-16
#SBATCH --cpus-per-task=4
#SBATCH --mem=1G
#SBATCH --time=00:30:00
set -euo pipefail
dda run shard.dda --threads "$SLURM_CPUS_PER_TASK" i="$SLURM_ARRAY_TASK_ID" n="$SLURM_ARRAY_TASK_COUNT"
