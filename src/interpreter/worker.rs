//! One statement on a thread of its own, so that it can be watched, stopped, and survived.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use super::Host;
use crate::base::{Error, Job, Result, memory};
use crate::command::{Call, Context, State};

/// Memory can grow by several megabytes in this time.
const POLL: Duration = Duration::from_millis(2);
/// Shorter statements show no progress.
const PATIENCE: Duration = Duration::from_millis(400);
/// How long a cancelled statement may take to notice, before it is left to finish unheard.
const GRACE: Duration = Duration::from_millis(400);

pub fn run(state: State, call: Box<Call>, host: &mut dyn Host) -> Result<Context> {
    if host.is_interrupted() {
        return Err(Error::interrupted());
    }
    let (job, start) = (Job::new(state.seed), Instant::now());
    let context = Context { state, job: job.clone(), outputs: Vec::new(), quits: false };
    let (sender, receiver) = channel();
    let work = move || {
        drop(sender.send(context.run(&call)));
        memory::release(start);
    };
    let worker = std::thread::Builder::new().stack_size(16 << 20).spawn(work)?;
    let result = loop {
        match receiver.recv_timeout(POLL).inspect_err(|_| memory::trim()) {
            Ok(result) => break result,
            Err(RecvTimeoutError::Disconnected) => break Err(defect(worker.join().err())),
            Err(RecvTimeoutError::Timeout) if host.is_interrupted() => {
                job.cancel();
                break receiver
                    .recv_timeout(GRACE)
                    .unwrap_or(Err(Error::interrupted()))
                    .map_err(|_| Error::interrupted());
            }
            Err(RecvTimeoutError::Timeout) if start.elapsed() > PATIENCE => {
                host.progress(Some(job.progress()))
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    };
    host.progress(None);
    result
}

fn defect(panic: Option<Box<dyn std::any::Any + Send>>) -> Error {
    let text = |panic: Box<dyn std::any::Any + Send>| {
        panic
            .downcast_ref::<String>()
            .cloned()
            .or_else(|| panic.downcast_ref::<&str>().map(ToString::to_string))
    };
    Error::new(format!("internal error: {}", panic.and_then(text).unwrap_or_default()))
        .help("this is a defect in dda; your data and models are intact")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::Command;
    use crate::interpreter::Outputs;

    #[test]
    fn a_panic_in_a_command_is_an_error() {
        const BROKEN: Command = Command { run: |_, _| panic!("out of order"), ..Command::PLAIN };
        let call = BROKEN.call(Default::default(), "".as_ref()).unwrap();
        let error = run(State::default(), call.into(), &mut Outputs::default()).err().unwrap();
        assert_eq!(error.message(), "internal error: out of order");
    }
}
