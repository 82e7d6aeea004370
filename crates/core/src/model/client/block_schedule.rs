//! When the next block can come, so that the node is asked for it only from then on.
//!
//! Validators wait a fixed time after each block before they start on the next. So a block can be any amount late, but
//! hardly earlier than the quickest of the recent ones. Only that bound is relied on: once it has passed, the node is
//! asked at every [`CHAIN_POLL`] until the block is there. This machine's time of day plays no part.

use std::{
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::future::{Either, select};
use jiff::Timestamp;
use purser_protocol::chain::RecentBlocks;

use super::session::Session;

/// The pause between looks at the chain while a block may come at any moment.
pub(crate) const CHAIN_POLL: Duration = Duration::from_millis(200);
/// The first look for a block should find none, since only two looks that differ show when it came.
const MARGIN: Duration = Duration::from_millis(50);
/// Looks that are further apart than this say too little of when a block came between them.
const CLOSE_LOOKS: Duration = Duration::from_millis(1500);
/// A node gives its time of day in whole seconds.
const DATE_STEP: Duration = Duration::from_secs(1);
/// With blocks that are quicker than this, there is little to save.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);
/// However slow a node says that its blocks are, it is not left alone for longer.
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(2);

/// What one call has learnt of the chain's blocks. Its times are those of [`Clock::elapsed`](purser_protocol::Clock).
#[derive(Clone, Default)]
pub(crate) struct BlockSchedule(Arc<Mutex<Schedule>>);

#[derive(Default)]
struct Schedule {
    /// The latest block that was seen.
    height: u64,
    /// When the last request left that showed no later one.
    looked_at: Duration,
    /// When the block after `height` can come, if that is known.
    next: Option<NextBlock>,
    pace: Pace,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pace {
    #[default]
    Unasked,
    /// The shortest of the recent intervals.
    Known(Duration),
    /// The node did not say, or its blocks are quick.
    Unusable,
}

#[derive(Clone, Copy)]
enum NextBlock {
    NotBefore(Duration),
    /// It does not come from the first of these times to the second.
    NotBetween(Duration, Duration),
}

impl BlockSchedule {
    fn schedule(&self) -> MutexGuard<'_, Schedule> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that a request which left at `asked_at` showed no block after `height`.
    pub(crate) fn note(&self, height: u64, asked_at: Duration) {
        self.schedule().note(height, asked_at);
    }

    /// Whether this call has had to wait for a block.
    pub(crate) fn has_waited(&self) -> bool {
        self.schedule().pace != Pace::Unasked
    }
}

impl Session<'_> {
    /// When to look again, for a caller that has just seen the chain at `height` and waits for it to change.
    pub(crate) async fn time_to_look_after(&self, height: u64) -> Duration {
        let blocks = &self.call.blocks;
        let now = self.clock.elapsed();
        if blocks.schedule().needs_recent_blocks(height) {
            let recent = match select(Box::pin(self.chain.recent_blocks()), pin!(self.clock.sleep(PATIENCE))).await {
                Either::Left((recent, _)) => recent.ok(),
                Either::Right(_) => None,
            };
            blocks.schedule().learn(recent.as_ref(), height, now);
        }
        blocks.schedule().time_to_look_after(height, now)
    }
}

impl Schedule {
    fn note(&mut self, height: u64, asked_at: Duration) {
        if height > self.height {
            let is_timed = height - self.height == 1 && asked_at <= self.looked_at + CLOSE_LOOKS;
            self.next = match self.pace {
                Pace::Known(shortest) if is_timed => Some(NextBlock::NotBefore(self.looked_at + shortest - MARGIN)),
                _ => None,
            };
            self.height = height;
        }
        if height == self.height {
            self.looked_at = self.looked_at.max(asked_at);
        }
    }

    fn needs_recent_blocks(&self, height: u64) -> bool {
        self.pace != Pace::Unusable && (height > self.height || self.next.is_none())
    }

    /// `seen` is the caller's height, which a node that lags may not show.
    fn learn(&mut self, recent: Option<&RecentBlocks>, seen: u64, asked_at: Duration) {
        self.pace = Pace::Unusable;
        self.next = None;
        let Some(RecentBlocks { height, times, answered_at }) = recent else { return };
        let intervals: Vec<_> = times.windows(2).map(|pair| time_between(pair[1], pair[0])).collect();
        let (Some(&shortest), Some(&longest)) = (intervals.iter().min(), intervals.iter().max()) else { return };
        if shortest < SHORTEST_INTERVAL {
            return;
        }
        let shortest = shortest.min(LONGEST_INTERVAL);
        self.pace = Pace::Known(shortest);
        self.note(*height, asked_at);
        self.height = self.height.max(seen);
        self.next = Some(match answered_at {
            Some(now) if *height == self.height => {
                NextBlock::by_age(time_between(times[0], *now), shortest, longest, asked_at)
            }
            _ => NextBlock::NotBefore(asked_at),
        });
    }

    fn time_to_look_after(&self, height: u64, now: Duration) -> Duration {
        let soonest = now + CHAIN_POLL;
        match self.next {
            // The caller has yet to see the latest block.
            _ if height != self.height => soonest,
            Some(NextBlock::NotBefore(time)) => soonest.max(time),
            Some(NextBlock::NotBetween(from, until)) if now >= from => soonest.max(until),
            _ => soonest,
        }
    }
}

impl NextBlock {
    /// From the age of the latest block's time at `now`, which may be up to [`DATE_STEP`] more.
    ///
    /// CometBFT dates a block by the votes for the one before, so a block is one interval old when it appears, and two
    /// when the next does. Its later versions, and the sandbox, date a block as it is made.
    fn by_age(age: Duration, shortest: Duration, longest: Duration, now: Duration) -> Self {
        let most = age + DATE_STEP + MARGIN;
        if most < shortest {
            return Self::NotBefore(now + (shortest - most));
        }
        Self::NotBetween(now + (longest + MARGIN).saturating_sub(age), now + (shortest * 2).saturating_sub(most))
    }
}

fn time_between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A chain whose blocks appear at these times, and are dated so many blocks earlier.
    struct Chain {
        arrivals: Vec<Duration>,
        lag: usize,
        gives_date: bool,
    }

    impl Chain {
        fn new(mut interval: impl FnMut(u64) -> u64, lag: usize) -> Self {
            let mut time = Duration::ZERO;
            let arrival = |height| {
                time += Duration::from_millis(interval(height));
                time
            };
            Self { arrivals: (0..80).map(arrival).collect(), lag, gives_date: true }
        }

        fn height_at(&self, now: Duration) -> usize {
            self.arrivals.partition_point(|arrival| *arrival <= now) - 1
        }

        fn recent_at(&self, now: Duration) -> RecentBlocks {
            let height = self.height_at(now);
            let times = (0..20).map(|back| Timestamp::UNIX_EPOCH + self.arrivals[height - self.lag - back]).collect();
            let answered_at = self.gives_date.then(|| Timestamp::UNIX_EPOCH + Duration::from_secs(now.as_secs()));
            RecentBlocks { height: height as u64, times, answered_at }
        }

        /// Waits for ten blocks, and gives the requests that it took and how late each block was seen.
        fn follow(&self, mut now: Duration) -> (u32, Vec<Duration>) {
            let (mut schedule, mut requests, mut delays) = (Schedule::default(), 0, Vec::new());
            let mut last = self.height_at(now);
            while delays.len() < 10 {
                let height = self.height_at(now);
                delays.extend((last + 1..=height).map(|block| now - self.arrivals[block]));
                last = height;
                requests += 1;
                schedule.note(height as u64, now);
                if schedule.needs_recent_blocks(height as u64) {
                    requests += 1;
                    schedule.learn(Some(&self.recent_at(now)), height as u64, now);
                }
                now = schedule.time_to_look_after(height as u64, now);
            }
            (requests, delays)
        }

        #[track_caller]
        fn assert_followed(&self, most_requests: u32, most_late_blocks: usize) {
            for offset in (0..6000).step_by(70).map(Duration::from_millis) {
                let (requests, delays) = self.follow(self.arrivals[30] + offset);
                let late = delays.iter().filter(|delay| **delay > CHAIN_POLL).count();
                assert!(requests <= most_requests && late <= most_late_blocks, "{offset:?}: {requests}, {delays:?}");
            }
        }
    }

    fn uneven(height: u64) -> u64 {
        5500 + height * 137 % 11 * 50
    }

    // Asking at every poll would take about 290 requests.
    #[test]
    fn uneven_blocks_are_seen_as_soon_as_by_asking_all_the_time_however_they_are_dated() {
        for lag in [0, 1] {
            Chain::new(uneven, lag).assert_followed(55, 0);
            Chain { gives_date: false, ..Chain::new(uneven, lag) }.assert_followed(75, 0);
        }
    }

    #[test]
    fn a_block_that_takes_a_second_round_delays_the_sight_of_no_other() {
        for slow in 25..36 {
            Chain::new(|height| if height == slow { 9300 } else { uneven(height) }, 1).assert_followed(90, 0);
        }
    }

    #[test]
    fn a_chain_that_speeds_up_is_caught_up_with() {
        Chain::new(|height| if height > 34 { 3000 } else { uneven(height) }, 1).assert_followed(90, 2);
    }
}
