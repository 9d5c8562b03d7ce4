//! The `help` command.

use super::{Command, GROUPS, Page, topics};
use crate::base::Kind;
use crate::output::Output;

pub const HELP: Command = Command {
    name: "help",
    usage: "[TOPIC]",
    summary: "explain a command, a model or a topic",
    examples: &["help", "help classmap", "help ifda", "help indices"],
    words: (Kind::Known("topic", topics), 0, 2),
    is_aside: true,
    run: |cx, call| {
        let pages: Vec<String> =
            call.texts().last().map(|topic| Page::find(topic)).iter().flatten().map(Page::text).collect();
        cx.outputs.push(Output::Text(if pages.is_empty() { overview() } else { pages.join("\n\n") }));
        Ok(())
    },
    ..Command::PLAIN
};

fn overview() -> String {
    let mut lines = Vec::new();
    for (heading, commands) in GROUPS {
        lines.push((*heading).to_owned());
        lines.extend(commands.iter().map(|command| format!("  {:<11}{}", command.name, command.summary)));
    }
    let topics: Vec<&str> = Page::of_topics().iter().map(|page| page.name).collect();
    lines.push(format!("\n`help NAME` explains a command or a model. Topics: {}.", topics.join(", ")));
    lines.join("\n")
}
