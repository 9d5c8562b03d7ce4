//! Commands on several models at once.

use std::sync::Arc;

use super::declaration::MANY;
use super::judge::{FONT, ON};
use super::scoring::INDEX_NAMES;
use super::{Call, Command, Context, Variants};
use crate::base::text::{count, rounded};
use crate::base::{Error, Kind, Opt, Options, Result, Value, bail, combinations, ensure, limits};
use crate::data::{Column, Values};
use crate::evaluate::study::{Results, Scoring, Study, merge};
use crate::evaluate::{Average, Comparison, Entrant, Index, Plan, correlations, suitable_models};
use crate::model::{Family, Spec};
use crate::output::{Output, figure};
use crate::simulate::Generator;

const INDICES: &[Opt] = &[Opt::new("indices", INDEX_NAMES, "the indices; by default the six of `eval`")];

/// The models that `lda`, `fmm(lambda=each(0.9, 1))` or `each(lda, qda)` stands for.
fn specs(value: &Value) -> Result<Vec<Spec>> {
    let specs: Vec<Spec> = match (value, value.alternatives()) {
        (_, Some(several)) => return specs(&Value::List(several.to_vec())),
        (Value::List(several), _) => several.iter().try_fold(Vec::new(), |mut all, one| {
            all.extend(specs(one)?);
            limits::COMBINATIONS.check(all.len() as f64).map(|()| all)
        })?,
        (Value::Call { name, words, options }, _) => {
            ensure!(words.is_empty(), "the options of {name}(..) need keys"; "write them as in knn(k=3)");
            let family = Family::find(name)?;
            combinations(options)?.iter().map(|given| Spec::build(family, given)).collect::<Result<_>>()?
        }
        (name, _) => vec![Spec::new(&name.plain())?],
    };
    Ok(specs)
}

fn remember(cx: &mut Context, indices: &[&Index], values: impl Fn(usize) -> Vec<f64>) {
    let columns = indices.iter().enumerate().map(|(at, index)| (index.name.to_owned(), values(at)));
    cx.state.last_indices = Some(Arc::new(columns.collect()));
}

pub const COMPARE: Command = Command {
    name: "compare",
    usage: "[MODEL...]",
    summary: "several models on the same folds and the same cases",
    details: "A model is a name, a call such as knn(k=each(1, 5, 15)), or one kept with `as`. Without any, all that suit \
        the data are compared. p is an exact McNemar test against the model of best agreement, with Holm's correction.",
    examples: &[
        "use penguins; compare",
        "use votes; compare foim fmm(lambda=each(0.8, 0.9)) cart indices=[kappa, auc]",
    ],
    words: (Kind::Models, 0, MANY),
    options: &[INDICES, ON, Plan::OPTIONS, FONT],
    check: |call, names| {
        call.words
            .iter()
            .filter(|word| !names.contains(&word.plain()))
            .try_for_each(|word| specs(word).map(drop))
    },
    run: compare,
    ..Command::PLAIN
};

fn compare(cx: &mut Context, call: &Call) -> Result<()> {
    let (current, mut entrants) = (cx.state.data()?, Vec::new());
    let data = cx.state.split_of(&current).unwrap_or(current);
    for word in &call.words {
        match cx.state.model(Some(&word.plain())) {
            Ok(kept) => entrants.push(Entrant {
                name: word.plain(),
                spec: kept.model.spec().clone(),
                fitted: Some(kept.model.clone()),
            }),
            Err(_) => entrants.extend(specs(word)?.into_iter().map(Entrant::from)),
        }
        limits::COMBINATIONS.check(entrants.len() as f64)?;
    }
    if entrants.is_empty() {
        entrants.extend(suitable_models(&data)?.into_iter().map(Entrant::from));
    }
    let (plan, options) = (cx.plan(call, Some(&data))?, cx.settled(call)?);
    let compared = Arc::new(Comparison::new(
        entrants,
        &data,
        &plan,
        Index::choose(&options.texts("indices"))?,
        Average::of(&options),
        &cx.job,
    )?);
    cx.table(compared.table().uncut());
    cx.figure(figure::comparison(compared.clone()), call)?;
    cx.remarks(compared.remarks.iter().cloned());
    remember(cx, &compared.indices, |at| compared.values(at));
    Ok(())
}

const STUDYING: &[Opt] = &[
    Opt::new("models", Kind::Models, "the models, as in `compare`"),
    Opt::new("reps", Kind::Size(1, limits::REPLICATES), "the replicates of each design").default("1000"),
    Opt::choice("rows", &["summary", "reps"], "a row for each mean, or for each replicate"),
    Opt::new(
        "shard",
        Kind::Other("I/N"),
        "run only the I-th of N parts of the replicates; `save` each, then `merge`",
    ),
];

fn study_of(call: &Call, options: &Options) -> Result<Study> {
    if let Some((key, _)) = options
        .among(&[&STUDYING[1..], INDICES, FONT].concat())
        .iter()
        .find(|option| option.1.alternatives().is_some())
    {
        return Err(Error::new(format!("`{key}` is the same for the whole study"))
            .help("give it one value")
            .about(key));
    }
    call.excludes("test", &["on", "folds", "repeats", "stratify", "average"])?;
    let models = options.get("models").map(specs).transpose()?.unwrap_or_default();
    ensure!(!models.is_empty(), "`study` needs models="; "list them, as in models=[foim, cart, bayes]");
    let whole = |value: &Value| {
        value.number().filter(|number| number.fract() == 0.0 && *number >= 1.0).map(|number| number as usize)
    };
    let shard = |value: &Value| match value {
        Value::Pair(place, shards) => {
            whole(place).zip(whole(shards)).filter(|(place, shards)| place <= shards)
        }
        _ => None,
    };
    let wrong_shard = || {
        Error::new("`shard` takes I/N, with I from 1 to N").help("write it as in shard=2/8").about("shard")
    };
    let generator = Generator::find(&call.word(0))?;
    Ok(Study {
        generator,
        options: options.among(&generator.declared()),
        scoring: options.among(&Scoring::declared()),
        models,
        indices: Index::choose(&options.texts("indices"))?,
        reps: options.count("reps"),
        keeps_replicates: options.is("rows", "reps"),
        shard: options.get("shard").map(|value| shard(value).ok_or_else(wrong_shard)).transpose()?,
    })
}

fn present(cx: &mut Context, call: &Call, results: Results) -> Result<()> {
    let results = Arc::new(results);
    cx.outputs.push(Output::Data(results.table()));
    if let Some((place, shards)) = results.shard {
        cx.note(format!("Shard {place} of {shards} is done. `save` it as .csv, .json or .parquet, and `merge` all {shards}."));
        return Ok(());
    }
    cx.table(results.wide().uncut());
    cx.figure(figure::study(results.clone()), call)?;
    let (error, undefined) = results.precision();
    let error = if error.is_nan() {
        String::new()
    } else {
        format!("The largest Monte Carlo standard error is {}. ", rounded(error))
    };
    let undefined = if undefined > 0 {
        format!("The means leave out {}. ", count(undefined, "undefined value"))
    } else {
        String::new()
    };
    cx.note(format!("{error}{undefined}`save` writes this table as .tex or .md, and otherwise a row for each index with sd and se."));
    remember(cx, &results.indices, |at| results.values(at));
    Ok(())
}

pub const STUDY: Command = Command {
    name: "study",
    usage: "GENERATOR models=[MODEL...]",
    summary: "a simulation study: designs by models by indices",
    details: "each(..) makes an axis of any option of the generator or of the scoring. A design's population is the same \
        in every replicate, and all models see the same samples and folds. The result does not depend on the number of threads or shards.",
    examples: &[
        "study bahadur K=each(2, 4) n=60 models=[foim, cart, bayes] reps=50 folds=2",
        "study gaussian corrupt=each(0, 0.2) models=[lda, knn(k=each(1, 15))] reps=20 test=500 indices=[agree]",
    ],
    words: (Kind::Text, 1, 1),
    variants: Some(Variants::Designs),
    options: &[STUDYING, INDICES, Scoring::OPTIONS, Plan::OPTIONS, FONT],
    check: |call, _| study_of(call, &call.options).map(drop),
    run: |cx, call| {
        let (results, remarks) = study_of(call, &cx.settled(call)?)?.run(&cx.job)?;
        present(cx, call, results)?;
        cx.remarks(remarks);
        Ok(())
    },
    ..Command::PLAIN
};

pub const MERGE: Command = Command {
    name: "merge",
    usage: "\"FILES*\"...",
    summary: "join the saved shards of a study",
    details: "The result is exactly that of the whole study. A missing, repeated or foreign shard is an error.",
    examples: &[
        "for i in 1..2 { study gaussian models=[lda] reps=20 shard=$i/2; save \"part$i.csv\" }; merge \"part*.csv\"",
    ],
    words: (Kind::Path, 1, MANY),
    options: &[FONT],
    run: |cx, call| {
        let mut paths = Vec::new();
        for name in call.texts() {
            let folder = glob::Pattern::escape(&call.folder.to_string_lossy());
            let pattern = crate::base::file::resolve(folder.as_ref(), &name);
            let found: Vec<_> =
                glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten().collect();
            if found.is_empty() {
                bail!("no file matches \"{name}\""; "* stands for any text, as in \"shard*.csv\"");
            }
            paths.extend(found);
        }
        paths.iter().for_each(|path| cx.protect(path));
        let results = merge(&paths, &cx.job)?;
        present(cx, call, results)
    },
    ..Command::PLAIN
};

pub const CORRELATE: Command = Command {
    name: "correlate",
    summary: "Pearson correlations between indices, or between numeric columns",
    details: "Takes the indices of the last `study` or `compare`, or the current data's numeric predictors if data has become current since.",
    examples: &["use iris; correlate", "use penguins; compare; correlate"],
    run: |cx, _| {
        let table = match &cx.state.last_indices {
            Some(indices) => {
                let columns: Vec<_> =
                    indices.iter().map(|(name, values)| (name.clone(), &values[..])).collect();
                let rows = count(columns[0].1.len(), "result");
                correlations(&columns, &cx.job)?
                    .titled(format!("Correlations between the indices, over {rows}"))
            }
            None => {
                let data = cx.state.data()?;
                let columns: Vec<_> = data.predictors().filter_map(numbers).collect();
                correlations(&columns, &cx.job)?
                    .titled(format!("Correlations in {}, over the cases that have both values", data.name))
            }
        };
        cx.table(table);
        Ok(())
    },
    ..Command::PLAIN
};

fn numbers(column: &Column) -> Option<(String, &[f64])> {
    if let Values::Numeric(values) = &*column.values { Some((column.name.clone(), values)) } else { None }
}
