//! The script that a seed stands for.

use std::time::Duration;

use fastrand::Rng;
use purser_sandbox::{Fault, Injection, Target};

use super::{
    mishap::{Errand, Mishap},
    script::{App, Flow, Moment, Run, Script, Setting, Side, Size, Step, Version},
};
use crate::Recovery;

/// What can happen to any request.
pub(super) const ACCIDENTS: [Fault; 7] = [
    Fault::LostRequest,
    Fault::LostReply,
    Fault::RateLimited,
    Fault::ServerError,
    Fault::GatewayTimeout,
    Fault::ProxyPage,
    Fault::NodeRestart,
];
/// What can happen to a transaction that reaches the node.
pub(super) const NODE_FAULTS: [Fault; 4] =
    [Fault::MempoolFull, Fault::EvictedTransaction, Fault::WrongHash, Fault::ExpiresInBlock];
/// What can be wrong for a long time.
pub(super) const CONDITIONS: [Fault; 4] = [Fault::LaggingNode, Fault::PrunedBlocks, Fault::IndexOff, Fault::ClockSkew];
pub(super) const RACES: [Fault; 3] = [Fault::AcknowledgeDuringCancel, Fault::ExpiresMidUpload, Fault::PriceChange];
pub(super) const RECOVERIES: [Recovery; 4] =
    [Recovery::RetrySetDomain, Recovery::SalvageWithoutDomain, Recovery::CancelLease, Recovery::CloseLease];

pub(super) fn script(seed: u64) -> Script {
    let mut dice = Dice(Rng::with_seed(seed));
    let setting = dice.setting(seed);
    let app = App {
        number: 0,
        is_unnamed: dice.one_in(6),
        is_stack: dice.one_in(5),
        has_domain: dice.one_in(2),
        buys_credit: dice.one_in(2),
        ..App::PLAIN
    };
    let mut rounds = Vec::new();
    let mut flow = if dice.one_in(3) { Flow::Fund(1_000_000) } else { Flow::Up(app) };
    for _ in 0..dice.0.usize(2..=4) {
        let mut round = vec![dice.run(flow.clone())];
        if dice.one_in(5) {
            round.push(dice.rival(app));
        }
        rounds.push(round);
        flow = match dice.0.u8(..12) {
            0..=2 => flow,
            3..=4 => Flow::Resume,
            5 => Flow::Up(app),
            6 => Flow::Up(App { has_domain: !app.has_domain, ..app }),
            7 => Flow::Fund(dice.pick(&[1_000_000, 3_000_000])),
            8 => Flow::SetDomain(app),
            9 => Flow::ClearDomain(app),
            10 => Flow::Close(app),
            _ if app.is_unnamed => Flow::Close(app),
            _ => Flow::Down(app),
        };
    }
    Script { setting, rounds }
}

/// An app that runs already, and is then updated, replaced, restored and kept in credit.
pub(super) fn later_life(seed: u64) -> Script {
    let mut dice = Dice(Rng::with_seed(!seed));
    let setting = dice.setting(seed);
    let size = dice.pick(&[Size::Nano, Size::Nano, Size::Vault]);
    let mut app = App {
        is_stack: dice.one_in(5),
        has_domain: dice.one_in(2),
        has_volume: size == Size::Vault,
        size,
        ..App::PLAIN
    };
    let mut rounds = vec![vec![Run::from(Flow::Up(app))]];
    let mut flow = dice.change(app);
    if size == Size::Vault && dice.one_in(2) {
        rounds.push(vec![Flow::Close(app).into()]);
        flow = Flow::Restore(app);
    }
    for _ in 0..dice.0.usize(2..=3) {
        let mut round = vec![dice.later_run(flow.clone())];
        // A machine that has never seen the app cannot know the name of a lease that is to be restored.
        if !matches!(flow, Flow::Restore(_)) {
            round[0].machine = usize::from(dice.one_in(4));
        }
        if dice.one_in(5) {
            let other = dice.change(app);
            let rival = [flow.clone(), other, Flow::Resume][dice.0.usize(..3)].clone();
            let machine = if matches!(rival, Flow::Restore(_)) { 0 } else { dice.0.usize(..2) };
            round.push(Run { machine, delay: Duration::from_millis(dice.0.u64(..2000)), ..dice.later_run(rival) });
        }
        rounds.push(round);
        app = flow.app().filter(|next| next.version.works() && !dice.one_in(3)).unwrap_or(app);
        flow = match dice.0.u8(..8) {
            0..=1 => flow,
            2..=3 => Flow::Resume,
            4 => Flow::Up(app),
            _ => dice.change(app),
        };
    }
    Script { setting, rounds }
}

/// An app that two machines change and take down by its name, some minutes apart, beside an app that must be left alone.
/// Its data comes and goes with its image, and most users refuse to lose it.
pub(super) fn shared_app(seed: u64) -> Script {
    let mut dice = Dice(Rng::with_seed(seed.rotate_left(32) ^ 0x5eed));
    let setting = Setting { checks_images: !dice.one_in(6), ..dice.setting(seed) };
    let size = dice.pick(&[Size::Nano, Size::Small, Size::Small, Size::Vault]);
    let first =
        App { is_stack: dice.one_in(6), has_domain: dice.one_in(4), has_volume: dice.one_in(3), size, ..App::PLAIN };
    let mut rounds = vec![vec![Run::from(Flow::Up(first))]];
    if dice.one_in(3) {
        rounds.push(vec![Run::from(Flow::Up(App { number: 1, ..App::PLAIN })).on_machine(dice.0.usize(..2))]);
    }
    // Each machine has its own copy of the file.
    let mut files = [first; 2];
    if dice.one_in(6) {
        for _ in 0..dice.0.usize(2..=3) {
            let bad = Flow::Up(App { version: dice.pick(&[Version::Mistyped, Version::Crashing]), ..first });
            rounds.push(vec![Run { machine: dice.0.usize(..2), ..dice.shared_run(bad) }]);
        }
    }
    let has_killed_resize = dice.one_in(3);
    if has_killed_resize {
        files[0].size = Size::Large;
        let resize = Run { accepts_loss: dice.0.bool(), ..Flow::Up(files[0]).into() };
        rounds.push(vec![resize.meeting(dice.halfway(), Mishap::Crash)]);
    }
    for round in 0..dice.0.usize(2..=4) {
        let machine = if has_killed_resize && round == 0 { 1 } else { dice.0.usize(..2) };
        let file = &mut files[machine];
        let flow = match dice.0.u8(..16) {
            0..=3 => Flow::Up(App { size: dice.pick(&[Size::Nano, Size::Small, Size::Large, Size::Large]), ..*file }),
            4..=6 => Flow::Up(App { has_volume: !file.has_volume, ..*file }),
            7..=9 => Flow::Up(App { version: dice.pick(&Version::ALL), ..*file }),
            10 => Flow::Up(*file),
            11..=13 => Flow::Down(*file),
            14 => Flow::Rollback(*file),
            _ => Flow::Resume,
        };
        *file = flow.app().filter(|next| next.version.works() && !dice.one_in(4)).unwrap_or(*file);
        let run = Run { machine, ..dice.shared_run(flow) };
        let rival = dice.one_in(8).then(|| {
            let flow = [Flow::Up(files[1 - machine]), run.flow.clone(), Flow::Down(first)][dice.0.usize(..3)].clone();
            Run {
                machine: 1 - machine,
                delay: run.delay + Duration::from_millis(dice.0.u64(..4000)),
                ..dice.shared_run(flow)
            }
        });
        rounds.push([run].into_iter().chain(rival).collect());
    }
    // What is still open is then resumed long after it was approved.
    rounds.push(vec![Run::from(Flow::Resume).on_machine(dice.0.usize(..2)).after_seconds(dice.pick(&[0, 240, 240]))]);
    Script { setting, rounds }
}

struct Dice(Rng);

impl Dice {
    fn setting(&mut self, seed: u64) -> Setting {
        Setting {
            seed,
            block_time: Duration::from_millis(self.pick(&[0, 500, 500, 1000, 1000, 1000, 2000, 5700])),
            latency: Duration::from_millis(self.pick(&[0, 40, 300, 300, 900])),
            start_time: Duration::from_secs(self.pick(&[0, 0, 1, 6])),
            clock_error: self.pick(&[0, 0, 0, 0, -3600, 45]),
            conditions: CONDITIONS.into_iter().filter(|_| self.one_in(5)).collect(),
            checks_images: false,
        }
    }

    fn change(&mut self, app: App) -> Flow {
        let (version, size) = (self.pick(&Version::ALL), self.pick(&[Size::Nano, Size::Small, Size::Vault]));
        match self.0.u8(..14) {
            0..=3 => Flow::Up(App { version, ..app }),
            4..=7 => Flow::Up(App { size, buys_credit: self.one_in(3), ..app }),
            8 => Flow::Up(App { version, size, has_domain: self.one_in(2), ..app }),
            9 => Flow::Restart(app),
            10 => Flow::Rollback(app),
            _ => Flow::TopUp,
        }
    }

    /// These flows take more steps than a deploy, and give the provider commands.
    fn later_run(&mut self, flow: Flow) -> Run {
        let run = self.run(flow);
        let (side, nth) = (self.pick(&[Side::Before, Side::After]), self.0.usize(..2));
        let command = Moment { side, step: Step::Command, nth };
        let handover = Moment { side, step: Step::Broadcast, nth: nth + 1 };
        let accident = self.pick(&ACCIDENTS).on(Target::Provider).times(self.pick(&[1, 1, 2, 9, 200]));
        match self.0.u8(..10) {
            0..=1 => run.meeting(command, Mishap::Crash),
            2..=3 => run.meeting(command, accident),
            4..=5 => run.meeting(handover, Mishap::Crash),
            6 => run.meeting(handover, self.mishap().1),
            7 => run.meeting(Moment::START, self.late_answer()),
            _ => run,
        }
    }

    /// Most are killed with their work half done, and meet little else.
    fn shared_run(&mut self, flow: Flow) -> Run {
        let run = if self.one_in(4) { self.later_run(flow) } else { flow.into() };
        let run = Run { delay: self.seconds(&[0, 20, 240, 240, 400]), accepts_loss: self.one_in(3), ..run };
        let halfway = self.halfway();
        match self.0.u8(..11) {
            9 => run.meeting(Moment::START, Mishap::AppCrashes),
            0..=3 => run.meeting(halfway, Mishap::Crash),
            4..=5 => run.meeting(Moment::START, self.late_answer()),
            6 => run.meeting(Moment::START, self.late_answer()).meeting(halfway, Mishap::Crash),
            7 => run.meeting(Moment::START, Fault::RateLimited.on(Target::Registry)),
            8 => run.meeting(
                self.moment(),
                self.pick(&[Fault::ProviderDown, Fault::BackendDown]).times(self.pick(&[3, 40])),
            ),
            _ => run,
        }
    }

    fn halfway(&mut self) -> Moment {
        self.pick(&[Step::Broadcast.after(0), Step::Upload.before(0), Step::Upload.after(0), Step::Command.after(0)])
    }

    fn late_answer(&mut self) -> Injection {
        match self.one_in(4) {
            true => Fault::LateForbidden.times(1),
            false => Fault::LateDelivery.late_by(self.seconds(&[2, 8, 8, 25])).times(self.pick(&[1, 1, 2])),
        }
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.0.u32(..chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn seconds(&mut self, choices: &[u64]) -> Duration {
        Duration::from_secs(self.pick(choices))
    }

    fn run(&mut self, flow: Flow) -> Run {
        let mut run = Run {
            // At once, after a transaction's timeout, and on each side of a pending lease's.
            delay: self.seconds(&[0, 0, 0, 0, 2, 8, 70, 1780, 1900]),
            yeses: self.pick(&[0, 1, 1, 2, 5, 5, 5, 5, 5, 5, 5, 5]),
            recovery: (!self.one_in(4)).then(|| self.pick(&RECOVERIES)),
            ..flow.into()
        };
        for _ in 0..self.0.usize(..=3) {
            run.mishaps.push(self.mishap());
        }
        run = self.aim(run);
        if self.one_in(3) {
            run.mishaps.push((self.moment(), Mishap::Crash));
        }
        run
    }

    /// Adds combinations that matter to this flow, and that chance alone would seldom make.
    fn aim(&mut self, run: Run) -> Run {
        let (start, sent) = (Moment::START, Step::Broadcast.after(0));
        let has_domain = run.flow.app().is_some_and(|app| app.has_domain);
        let run = match (&run.flow, self.0.u8(..12)) {
            (Flow::Fund(_), 0..=2) | (_, 0) => {
                run.meeting(start, Fault::LostReply.on(Target::Broadcast).times(1)).meeting(sent, Mishap::RestartBehind)
            }
            (Flow::Up(_), 1) => {
                run.meeting(start, Mishap::OtherClient { does: Errand::LeaseSameApp, pending_blocks: 4 })
            }
            // These two lead to a recovery.
            (Flow::Up(_), 2..=3) => run.meeting(start, Fault::UploadUnavailable.times(5)),
            (Flow::Up(_), 4..=5) if has_domain => run
                .meeting(sent, Mishap::WrongGas { percent: 55 })
                .meeting(Step::Broadcast.after(1), Mishap::WrongGas { percent: 100 }),
            _ => run,
        };
        if self.one_in(3) { run.meeting(start, Fault::AcknowledgeDuringCancel.times(1)) } else { run }
    }

    /// A second purser, with this machine's journal or another's.
    fn rival(&mut self, app: App) -> Run {
        let flow = match self.0.u8(..5) {
            0..=1 => Flow::Up(app),
            2 => Flow::Up(App { number: 1, ..app }),
            3 => Flow::Fund(1_000_000),
            _ => Flow::Resume,
        };
        Run { machine: self.0.usize(..2), delay: Duration::from_millis(self.0.u64(..2000)), ..self.run(flow) }
    }

    /// Most steps are reads, so those that pay or record get more than their share.
    fn moment(&mut self) -> Moment {
        let (step, count) = self.pick(&[
            (Step::Any, 70),
            (Step::Any, 35),
            (Step::JournalWrite, 7),
            (Step::JournalWrite, 3),
            (Step::Broadcast, 2),
            (Step::Broadcast, 1),
            (Step::Simulation, 3),
            (Step::Approval, 1),
            (Step::Upload, 1),
        ]);
        Moment { side: self.pick(&[Side::Before, Side::After]), step, nth: self.0.usize(..count) }
    }

    fn mishap(&mut self) -> (Moment, Mishap) {
        let broadcast = Step::Broadcast.before(self.pick(&[0, 0, 0, 1]));
        let anywhere = self.moment();
        let early = self.pick(&[Moment::START, Step::Approval.after(0), broadcast, anywhere]);
        let times = self.pick(&[1, 1, 1, 2, 5, 12]);
        let fault = |injection: Injection| Mishap::Fault(injection.times(times));
        match self.0.u8(..27) {
            0..=2 => (broadcast, fault(self.pick(&ACCIDENTS).on(Target::Broadcast))),
            3..=5 => (anywhere, fault(self.pick(&ACCIDENTS).on(self.pick(&[Target::Any, Target::Chain])))),
            6 => (Moment::START, fault(self.pick(&ACCIDENTS).on(self.pick(&[Target::Upload, Target::Provider])))),
            7..=9 => (broadcast, fault(self.pick(&NODE_FAULTS).into())),
            10..=11 => (early, self.pick(&CONDITIONS).times(times * 8).into()),
            12..=13 => (early, self.pick(&RACES).times(1).into()),
            14 => (Moment::START, self.pick(&[Fault::UploadUnavailable, Fault::ProviderDown]).times(times * 3).into()),
            15..=16 => (anywhere, Mishap::DiskFails { writes: times, keeps_them: self.0.bool() }),
            17 => (anywhere, self.pick(&[Mishap::Abort, Mishap::Abort, Mishap::DiskUnreadable { reads: times }])),
            18 => (anywhere, Mishap::Stall(self.seconds(&[3, 15, 100]))),
            19 => (broadcast, Mishap::LateBroadcast(self.seconds(&[1, 4, 9, 40]))),
            20 => (broadcast, Mishap::SlowMempool(self.seconds(&[2, 6, 20]))),
            21 => (early, Mishap::WrongGas { percent: self.pick(&[55, 55, 300]) }),
            22 => (early, self.pick(&[Mishap::PriceDoubles, Mishap::DomainTaken, Mishap::DomainTaken])),
            23 => (self.pick(&[broadcast, anywhere]), self.pick(&[Mishap::OtherChain, Mishap::ReplayingNode])),
            _ => {
                let does = self.pick(&[Errand::BuyCredit, Errand::LeaseSameApp]);
                (early, Mishap::OtherClient { does, pending_blocks: self.pick(&[0, 0, 1, 4, 14]) })
            }
        }
    }
}
