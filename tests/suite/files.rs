//! Files as people save them.

use crate::common::*;

const CLEAN: &str = "name,size,span_min,span_max,class\nAnn,1.5,-2,3.25,x\nBjörn,,0.5,1,y\nCy,30,7,7,x\n";

fn loaded(bytes: impl AsRef<[u8]>, options: &str) -> String {
    let outputs = Lab::with(bytes).run(&format!("load \"t.csv\" {options}; head"));
    outputs.cells("load") + &outputs.cells("head")
}

#[test]
fn ordinary_variations_give_the_same_data() {
    let tabs = CLEAN.replace(',', "\t");
    let variations: [Vec<u8>; 10] = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace(',', ";").replace('.', ",").into(),
        format!("sep=|\n{}", CLEAN.replace(',', "|")).into(),
        format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("A title,,,,\n,,,,\n{}\n\n", CLEAN.replace("\nCy", "\n,,,,\nCy")).into(),
        CLEAN.replace(',', " , ").into(),
        CLEAN.replace('\n', ",,\n").into(),
        CLEAN.replace("Björn,,", "\"Björn\",NA,").into(),
        CLEAN.trim_end().into(),
    ];
    variations.iter().for_each(|bytes| {
        assert_eq!(loaded(bytes, ""), loaded(CLEAN, ""), "{}", String::from_utf8_lossy(bytes))
    });
    assert_eq!(
        loaded(CLEAN.chars().map(|c| c as u8).collect::<Vec<u8>>(), "encoding=windows-1252"),
        loaded(CLEAN, "")
    );
}

#[test]
fn an_accent_may_be_part_of_its_letter_or_follow_it() {
    let clean = "x,class\n1,Adélie\n2,Adélie\n3,Gentoo\n";
    assert_eq!(loaded(clean.replacen('é', "e\u{301}", 1), ""), loaded(clean, ""));
}

#[test]
fn nothing_is_misread_in_silence() {
    let numbers = |odd: &str| {
        csv("x,class", 30, |row| {
            format!("{},{}", if row == 4 { odd.into() } else { format!("{row}.5") }, row % 2)
        })
        .into_bytes()
    };
    let files = [
        numbers("1O.5"),
        numbers("inf"),
        b"x,class\n1,Yes\n2,yes\n3,no\n".into(),
        b"x,class\n\"1,234\",a\n\"2,500\",b\n".into(),
        b"x,y,class\n1,2,a\n3,b\n4,5,a\n".into(),
        b"x,x,class\n1,2,a\n3,4,b\n".into(),
        b"x,class\n1,caf\xe9\n2,b\n".into(),
        b"x,class\n1,\"a\n2,b\n".into(),
        b"x_min,x_max,class\n1,2,a\n4,3,b\n".into(),
        b"x,class\n".into(),
        Vec::new(),
    ];
    let message = |bytes: &Vec<u8>| {
        let mut lab = Lab::with(bytes);
        let said = lab.attempt("load \"t.csv\"").map(|outputs| {
            outputs.0.iter().skip(1).map(|output| dda::Screen::default().show(output) + " ").collect()
        });
        said.unwrap_or_else(|failure| format!("error: {}", failure.error()))
            .replace(&lab.path("").display().to_string(), "")
            + "\n\n"
    };
    insta::assert_snapshot!(files.iter().map(message).collect::<String>());
}

#[test]
fn the_habits_of_r_pandas_and_databases_are_understood() {
    let files = [
        (
            "\"n\" \"x\" \"class\"\n\"1\" \"Wu, L\" 1,5 \"a\"\n\"2\" \"Li, K\" 2 \"b\"\n",
            "",
            "case|n|x|class\n1|Wu, L|1.5|a",
        ),
        (",x,x\n,min,max\nclass,,\na,1,2\nb,3,4\n", "", "class|x\na|[1, 2]"),
        (
            "x,key,class\n1,1234567890123456789,a\n2,1234567890123456788,b\n",
            "",
            "x|key|class\n1|1234567890123456789|a",
        ),
        ("Study,2024,by me\r\n\r\nx,y,class\r\n1,2,a\r\n3,4,b\r\n", "skip=1", "x|y|class\n1|2|a"),
    ];
    for (text, options, first) in files {
        assert_eq!(Lab::with(text).run(&format!("load \"t.csv\" {options}; head 1")).cells("head"), first);
    }
    assert_mentions(
        &Lab::with("x,w,class\n1,[1.5, 2],a\n2,[1, 3],b\n").error("load \"t.csv\""),
        &["line 2", "quotes"],
    );
    assert!(Lab::with("q,x,class\nmean,1,a\nsum,3,b\ntotal,4,\n").run("load \"t.csv\"").says("2 cases"));
}

#[test]
fn a_workbook_may_start_anywhere_and_have_gaps() {
    let (mut lab, mut book) = (Lab::new(), rust_xlsxwriter::Workbook::new());
    book.add_worksheet().write(0, 0, "Notes").unwrap();
    let sheet = book.add_worksheet();
    sheet.write_row(2, 3, ["class", "x", "y"]).unwrap().write_column(3, 3, ["a", "b", "a"]).unwrap();
    sheet.write(3, 4, 1.5).unwrap().write(4, 5, true).unwrap().write(5, 4, -2).unwrap();
    book.save(lab.path("t.xlsx")).unwrap();
    assert_eq!(lab.run("load \"t.xlsx\"; head").cells("head"), "class|x|y\na|1.5|\nb||TRUE\na|-2|");
    book.worksheet_from_index(1).unwrap().write(5, 4, "inf").unwrap();
    book.save(lab.path("t.xlsx")).unwrap();
    assert_mentions(&lab.error("load \"t.xlsx\""), &["row 6", "`x`", "infinite"]);
}

#[test]
fn a_formula_without_a_stored_value_is_an_error_only_inside_the_table() {
    let mut lab = Lab::new();
    lab.write("t.xlsx", include_bytes!("../fixtures/formulas.xlsx"));
    assert_mentions(&lab.error("load \"t.xlsx\" sheet=inside"), &["row 3", "no stored values"]);
    assert!(lab.run("load \"t.xlsx\" sheet=below").says("3 cases"));
}

#[test]
fn a_footer_is_skipped_wherever_the_reader_cuts_the_file() {
    for rows in [131_068, 131_069, 131_070, 131_071] {
        let text = csv("class,x", rows, |row| format!("c{},{}", row % 2, 1000 + row % 9))
            + "Total,5\nSource: a survey\n";
        assert!(Lab::with(text).run("load \"t.csv\"").says(&format!("131,0{} cases", rows % 100)));
    }
}

/// Writes t.parquet, with one column `x`.
fn write_row_groups(lab: &Lab, groups: &[&[f64]]) {
    use parquet::{
        data_type::DoubleType, file::writer::SerializedFileWriter, schema::parser::parse_message_type,
    };
    let schema = parse_message_type("message m { required double x; }").unwrap().into();
    let file = std::fs::File::create(lab.path("t.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Default::default()).unwrap();
    for numbers in groups {
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<DoubleType>().write_batch(numbers, None, None).unwrap();
        column.close().and_then(|()| group.close()).unwrap();
    }
    writer.close().unwrap();
}

#[test]
fn row_groups_of_any_size_are_read_in_order() {
    let (mut lab, x) = (Lab::new(), Vec::from_iter((0..20_000).map(f64::from)));
    write_row_groups(&lab, &[&[], &x[..3], &[], &x[3..19_000], &x[19_000..]]);
    lab.run("load \"t.parquet\"; save data \"t.csv\"");
    assert!(lab.read("t.csv").lines().skip(1).eq(x.iter().map(f64::to_string)));
}

#[test]
fn an_infinite_number_in_a_later_row_group_is_named() {
    let mut lab = Lab::new();
    write_row_groups(&lab, &[&[1.0, 2.0], &[3.0, f64::INFINITY], &[5.0, 6.0]]);
    assert_mentions(&lab.error("load \"t.parquet\""), &["row 4", "`x`", "infinite"]);
}

#[test]
fn a_large_table_comes_back_whole_from_a_workbook() {
    let mut lab = Lab::new();
    let saved = lab.run("sim gaussian P=9 n=5500; save data \"t.xlsx\"; describe");
    assert_eq!(lab.run("load \"t.xlsx\"; describe").cells("describe"), saved.cells("describe"));
}

#[test]
fn a_workbook_may_have_merged_cells_and_numbers_as_text() {
    let (mut lab, mut book) = (Lab::new(), rust_xlsxwriter::Workbook::new());
    let sheet = book
        .add_worksheet()
        .write_row_matrix(0, 0, [["x", "y", "class"], ["1,5", "1.200", ""], ["2,25", "15.000", ""]])
        .unwrap();
    sheet.merge_range(1, 2, 2, 2, "a", &Default::default()).unwrap();
    book.save(lab.path("t.xlsx")).unwrap();
    assert_eq!(lab.run("load \"t.xlsx\"; head").cells("head"), "x|y|class\n1.5|1200|a\n2.25|15000|a");
}

#[test]
fn row_names_interval_cells_and_quoted_line_breaks_are_read() {
    let outputs = Lab::with("\"\",\"w\",\"class\"\n\"7\",\"[1.5, 2]\",\"a\nb\"\n\"9\",3,\"c\"\n")
        .run("load \"t.csv\"; head");
    assert_eq!(outputs.texts("load", "type"), ["id", "interval", "categorical"]);
    assert_eq!(
        (outputs.texts("head", "w").join(" "), &outputs.texts("head", "class")[0][..]),
        ("[1.5, 2] [3, 3]".into(), "a\nb")
    );
}

pub const SYMBOLIC: &str =
    "$C;age;$I;pulse;pulse;$S;class;a;b\nAnn;$C;30;$I;60;80;$S;2;1;0\nBo;$C;41;$I;55;90.5;$S;2;0;1\n";

#[test]
fn a_symbolic_table_is_read() {
    let outputs = Lab::with(SYMBOLIC).run("load \"t.csv\"; head");
    assert!(
        outputs.cells("head").ends_with("Ann|30|[60, 80]|a\nBo|41|[55, 90.5]|b"),
        "{}",
        outputs.cells("head")
    );
}

#[test]
fn a_folder_of_parquet_parts_is_one_table() {
    let mut lab = Lab::new();
    lab.write("out/kind=setosa/_SUCCESS", "");
    lab.write("out/kind=virginica/.part.crc", "");
    lab.run("for s in [setosa, virginica] { use iris; filter species == \"$s\"; drop species; save data \"out/kind=$s/part.parquet\" }");
    assert!(
        lab.run("load \"out\" class=kind")
            .says("100 cases, 4 predictors, 2 classes in `kind` (setosa: 50, virginica: 50)")
    );
}

/// The fixtures hold the same three rows, written by pyarrow with each codec.
#[test]
fn parquet_is_read_in_its_usual_codecs_and_types() {
    let mut lab = Lab::new();
    lab.copy("tests/fixtures/parquet", ".");
    for codec in ["snappy", "gzip", "zstd", "lz4", "brotli"] {
        let expected =
            "count|price|day|flag|class\n1|1.25|2024-02-29|TRUE|a\n|-3.5|1969-12-31||b\n3|||FALSE|a";
        assert_eq!(lab.run(&format!("load \"{codec}.parquet\"; head")).cells("head"), expected);
    }
}
