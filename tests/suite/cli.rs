//! The program: its arguments, exit statuses and streams.

use serde_json::Value;

use crate::common::*;

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

fn printed(lab: &Lab, arguments: &[&str]) -> String {
    text(&lab.program().args(arguments).assert().success().get_output().stdout)
}

#[test]
fn the_exit_status_tells_a_wrong_script_from_a_wrong_call() {
    let lab = Lab::new();
    lab.write("a.dda", "use iris; save data \"out.csv\"");
    for (arguments, status) in [
        (&["check", "a.dda"][..], 0),
        (&["-e", "eval"], 1),
        (&["run", "b.dda"], 1),
        (&["run", "a.dda", "n=1"], 1),
        (&["--threads", "0"], 2),
        (&["run"], 2),
        (&["--report", "a.dda"], 2),
    ] {
        lab.program().args(arguments).assert().code(status);
    }
    assert!(!lab.path("out.csv").exists());
}

#[test]
fn a_script_takes_overrides_and_its_own_folder() {
    let lab = Lab::new();
    lab.write(
        "sub/a.dda",
        "\u{feff}let n = 5\r\nlet out = \"a.csv\"\r\nsim gaussian n=$n; save data $out\r\n",
    );
    printed(&lab, &["run", "sub/a.dda", "n=[3, 4]", "out=my data.csv", "--threads", "1"]);
    assert_eq!(lab.read("sub/my data.csv").lines().count(), 8);
}

#[test]
fn json_has_one_object_a_line_and_ends_with_the_error() {
    let lab = Lab::new();
    let done = lab
        .program()
        .args(["--format", "json"])
        .write_stdin("use iris; fit lda; classmap\n  qresid petal")
        .assert()
        .code(1);
    let objects: Vec<Value> =
        text(&done.get_output().stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [.., figure, error] = &objects[..] else { panic!() };
    assert_eq!(
        (&figure["kind"], figure["rows"].as_array().unwrap().len(), &figure["rows"][0]["case"]),
        (&"figure".into(), 150, &"1".into())
    );
    assert_eq!((&error["kind"], &error["line"], &error["column"]), (&"error".into(), &2.into(), &10.into()));
}

#[test]
fn output_is_the_same_on_any_number_of_threads() {
    let script = "sim bahadur K=4 rho=0.1; fit hierm; eval all; classmap; compare; suspects
        sim gaussian n=20000 P=5; fit qda; eval all; fit cart; eval; use weather; fit ifda delta=auto; show; fit qda robust=true; suspects
        study interval n=20 P=3 models=[ifda, knn] reps=20";
    let [one, two, five] = ["1", "2", "5"]
        .map(|threads| printed(&Lab::new(), &["--format", "json", "--threads", threads, "-e", script]));
    assert!(one == two && one == five);
}

#[test]
fn text_fits_the_width_and_has_no_colour_in_a_pipe() {
    for width in [50, 80, 132] {
        let script = "use penguins; head; fit lda; predict; confusion; classmap; compare";
        let shown = text(
            &Lab::new()
                .program()
                .env("COLUMNS", width.to_string())
                .args(["-e", script])
                .output()
                .unwrap()
                .stdout,
        );
        assert_eq!(shown.lines().find(|line| line.chars().count() > width || line.contains('\x1b')), None);
        assert_mentions(&shown, &["324 more rows", "body_mass_g"]);
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_loses_no_file() {
    let lab = Lab::new();
    let script = "sim gaussian n=5000; fit lda; predict; save \"p.csv\"";
    let mut command = std::process::Command::new(PROGRAM);
    let piped = std::process::Stdio::piped;
    let mut child = command
        .current_dir(lab.path(""))
        .args(["--format", "json", "-e", script])
        .stdout(piped())
        .stderr(piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let done = child.wait_with_output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty() && lab.path("p.csv").exists());
}

#[test]
fn a_report_is_one_page_in_which_text_stays_text() {
    let lab = Lab::with(csv("x,class", 40, |row| {
        format!("{},{}", row * 7 % 11, ["<script>a</script>", "b&c"][row % 2])
    }));
    lab.write("a.dda", "## A <i>heading</i>\n# Two\n# lines.\nload \"t.csv\"; fit lda\nconfusion; classmap");
    printed(&lab, &["run", "a.dda", "--report", "a.html"]);
    let page = lab.read("a.html");
    assert_mentions(
        &page,
        &[
            "<h2>A &lt;i&gt;heading",
            "<p>Two lines.</p>",
            "fit lda",
            "<table",
            "<svg",
            "b&amp;c",
            "Seed 1",
            env!("CARGO_PKG_VERSION"),
        ],
    );
    assert!(!page.contains("<script") && !page.contains("src="));
}

#[test]
fn the_kernel_installs_and_uninstalls() {
    let lab = Lab::new();
    let places = [
        (&[][..], "data"),
        (&["--prefix", "p"], "p/share/jupyter"),
        (&["--sys-prefix"], "env/share/jupyter"),
    ];
    for (arguments, folder) in places {
        let kernel = |action| {
            lab.program()
                .env("JUPYTER_DATA_DIR", lab.path("data"))
                .env("VIRTUAL_ENV", lab.path("env"))
                .args(["kernel", action])
                .args(arguments)
                .assert()
        };
        kernel("install").success();
        let spec: Value =
            serde_json::from_str(&lab.read(&format!("{folder}/kernels/dda/kernel.json"))).unwrap();
        assert!(
            spec["argv"][3] == "{connection_file}"
                && lab.path(&format!("{folder}/kernels/dda/logo-64x64.png")).exists()
        );
        kernel("uninstall").success();
        kernel("uninstall").code(1);
    }
}

#[test]
fn shell_completions_know_the_options() {
    ["bash", "zsh", "fish", "powershell"]
        .iter()
        .for_each(|shell| assert_mentions(&printed(&Lab::new(), &["completions", shell]), &["sys-prefix"]));
}
