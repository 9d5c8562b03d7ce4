//! Our own parsers on damaged input. `PROPTEST_CASES=100000 cargo test fuzz` makes a long run.

use dda::{Interpreter, Screen, Script};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::common::*;

const STATEMENTS: &[&str] = &[
    "let a = [1..3, \"x$$\", f(b=1/2)]; for i in $a { let b = \"${i}\" } # c",
    "derive `a b` = if(not sepal_width in [1, 2] and -petal_width ^ 2 >= .5, \"x\", NA) as d",
    "filter species != \"setosa\" or missing(log(sepal_length)); bin; fit hierm by=lsr1; eval all folds=3",
    "fit knn k=3 vars=[petal_width] prior=[1, 2, 3] as m; classmap setosa cutoff=0.9; explain 7 on=train",
    "compare lda(shrink=each(0, 1)) \\\n cart indices=[auc] repeats=2; correlate",
    "sim bahadur K=2 P=3 n=[4, 5] rho=[0.1, 0] theta=0.5; population; split test=0.5; corrupt labels=1",
    "study interval n=each(3, 4) P=2 models=[ifda] reps=2 shard=1/2; eval counts=[[1, 0], [2, 3]]; assert kappa < 1",
];
const PIECES: &[&str] = &[
    "", "(", ")", "[", "]", "{", "}", "\"", "`", "$", "=", ",", ";", "\n", "\r", "\\", "..", "/", "#",
    " as ", "0", "-1", ".", "e", "é", "𝛼", "\u{202e}", "\t", "$I", "$S", "NA", "each()",
];

/// One of `texts`, with a few stretches replaced by pieces of syntax.
fn damaged(texts: &'static [&'static str]) -> impl Strategy<Value = String> {
    (select(texts), prop::collection::vec((any::<Index>(), 0..6usize, select(PIECES)), 1..4)).prop_map(
        |(text, edits)| {
            let mut letters: Vec<char> = text.chars().collect();
            for (place, length, piece) in edits {
                let start = place.index(letters.len() + 1);
                letters.splice(start..letters.len().min(start + length), piece.chars());
            }
            letters.into_iter().collect()
        },
    )
}

fn assert_no_defect(result: Result<dda::Outputs, dda::Failure>) {
    let shown = result.map_or_else(|failure| failure.show(&Screen::default()), |outputs| outputs.to_string());
    assert!(!shown.contains("internal error") && !shown.contains("NaN"), "{shown}");
}

proptest! {
    #![proptest_config(cases(1500))]

    #[test]
    fn statements(text in damaged(STATEMENTS), cursor: Index) {
        let mut interpreter = Interpreter::new();
        interpreter.eval("use iris").unwrap();
        let cursor = text.floor_char_boundary(cursor.index(text.len() + 1));
        prop_assert!(text.is_char_boundary(interpreter.complete(&text[..cursor]).start));
        let _ = (Interpreter::hint(&text[..cursor]), Interpreter::inspect(&text, cursor));
        prop_assert!(!Interpreter::is_unfinished(&text) || interpreter.check(&Script::new(&text)).is_err());
        assert_no_defect(interpreter.eval(&text));
    }

    #[test]
    fn tables(text in damaged(&[crate::files::SYMBOLIC, "Title\n\nid;x_min;x_max;class\na;1,5;2;\"u\"\nb;3;4,25;v\n", "w,class\n\"[1, 2]\",1\n3,2\n"])) {
        assert_no_defect(Lab::with(text).attempt("load \"t.csv\"; describe; fit knn; predict on=train"));
    }

    #[test]
    fn model_files(text in damaged(&[include_str!("../fixtures/format1/foim.json"), include_str!("../fixtures/format1/qda.json")])) {
        assert_no_defect(Lab::with(text).attempt("use iris; load model \"t.csv\"; show; classmap on=data"));
    }
}
