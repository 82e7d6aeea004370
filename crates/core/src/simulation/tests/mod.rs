mod accounts;
mod audit;
mod every_step;
mod faults;
mod later_life;
mod moves;
mod racing;
mod recorded;
mod records;
mod resume;
mod seeds;

use purser_sandbox::Fault;

use super::{
    mishap::Mishap,
    script::{App, Flow, Moment, Run, Script, Setting, Step},
    world::{Played, play},
};
use crate::Recovery;

/// A flow under test, and the runs that prepare for it.
#[derive(Clone, Debug)]
struct Scene {
    before: Vec<Run>,
    run: Run,
}

impl Scene {
    fn of(run: impl Into<Run>) -> Self {
        Self { before: Vec::new(), run: run.into() }
    }

    fn after(before: impl Into<Run>, flow: Flow) -> Self {
        Self { before: vec![before.into()], run: flow.into() }
    }

    /// A deploy whose claim of its domain runs out of gas in a block.
    fn recovering(choice: Recovery) -> Self {
        let run = Run::from(Flow::Up(App::WITH_DOMAIN))
            .meeting(Step::Broadcast.after(0), Mishap::WrongGas { percent: 55 })
            .meeting(Step::Broadcast.after(1), Mishap::WrongGas { percent: 100 });
        Self::of(run.recovering(choice))
    }

    fn cancel() -> Self {
        Self::after(crashing(Flow::Up(App::PLAIN), Step::Upload.before(0)), Flow::Close(App::PLAIN))
    }

    /// One for each kind of transaction.
    fn each_transaction() -> [Self; 6] {
        [
            Self::of(Flow::Up(App::WITH_BOTH)),
            Self::of(Flow::Fund(1_000_000)),
            Self::after(Flow::Up(App::PLAIN), Flow::SetDomain(App::PLAIN)),
            Self::after(Flow::Up(App::WITH_DOMAIN), Flow::ClearDomain(App::PLAIN)),
            Self::after(Flow::Up(App::PLAIN), Flow::Close(App::PLAIN)),
            Self::cancel(),
        ]
    }

    fn meeting(&self, moment: Moment, mishap: impl Into<Mishap>) -> Self {
        Self { run: self.run.clone().meeting(moment, mishap), ..self.clone() }
    }

    /// Plays it, then `next`, and requires every invariant to hold. The first ending is that of the flow under test.
    #[track_caller]
    fn play(&self, conditions: &[Fault], next: Option<Flow>) -> Played {
        let setting = Setting { conditions: conditions.to_vec(), ..Setting::default() };
        let runs = self.before.iter().cloned().chain([self.run.clone()]).chain(next.map(Run::from));
        let mut played = play(&Script::one_by_one(setting, runs));
        played.assert_sound(format_args!("{self:?}"));
        played.endings.drain(..self.before.len());
        played
    }
}

fn crashing(flow: Flow, moment: Moment) -> Run {
    Run::from(flow).meeting(moment, Mishap::Crash)
}
