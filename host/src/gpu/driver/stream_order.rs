//! Which of a call's launches have been waited for, and by whom.

use std::collections::HashMap;

/// A call of the driver that orders work. Streams and events are their handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ordering {
    /// A launch or a copy within the device, on that stream.
    Work(u64),
    /// `waiter` comes after all that `awaited` does. Recording an event makes it wait for its stream.
    Waits {
        waiter: Point,
        awaited: Point,
    },
    StreamDestroyed(u64),
    /// It may wait for anything, so it is taken to wait for all.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Point {
    Stream(u64),
    Event(u64),
    Host,
}

/// The number of launches on each stream.
type Launches = HashMap<u64, usize>;

#[derive(Default)]
pub(crate) struct StreamOrder {
    launched: Launches,
    /// The launches that each point comes after.
    after: HashMap<Point, Launches>,
}

impl StreamOrder {
    pub(super) fn add(&mut self, ordering: Ordering) {
        match ordering {
            Ordering::Work(stream) => {
                let count = self.launched.entry(stream).or_default();
                *count += 1;
                self.after.entry(Point::Stream(stream)).or_default().insert(stream, *count);
            }
            Ordering::Waits { waiter, awaited } => {
                let awaited = self.after.get(&awaited).cloned().unwrap_or_default();
                self.follow(waiter, awaited);
            }
            // Its handle can't be asked about any more.
            Ordering::StreamDestroyed(stream) => {
                let awaited = self.after.remove(&Point::Stream(stream)).unwrap_or_default();
                self.follow(Point::Host, awaited);
            }
            Ordering::Unknown => self.follow(Point::Host, self.launched.clone()),
        }
    }

    fn follow(&mut self, waiter: Point, launches: Launches) {
        let after = self.after.entry(waiter).or_default();
        for (stream, count) in launches {
            let own = after.entry(stream).or_default();
            *own = count.max(*own);
        }
    }

    /// Whether some launch comes before neither the host nor a stream that `is_awaited` by the caller's later work.
    pub fn has_unjoined(&self, is_awaited: impl Fn(u64) -> bool) -> bool {
        let is_joined = |(stream, count): (&u64, &usize)| {
            self.after.iter().any(|(point, after)| {
                after.get(stream) == Some(count)
                    && match *point {
                        Point::Stream(stream) => is_awaited(stream),
                        Point::Event(_) => false,
                        Point::Host => true,
                    }
            })
        };
        !self.launched.iter().all(is_joined)
    }
}

#[cfg(test)]
mod tests {
    use super::Point::{Event, Host, Stream};
    use super::*;

    const OWN: u64 = 10;
    const SIDE: u64 = 11;
    const THIRD: u64 = 12;

    /// The waits follow a launch on the side stream, and the launches on `then` follow those.
    fn is_unjoined(waits: &[(Point, Point)], then: &[u64]) -> bool {
        let mut order = StreamOrder::default();
        order.add(Ordering::Work(SIDE));
        for &(waiter, awaited) in waits {
            order.add(Ordering::Waits { waiter, awaited });
        }
        then.iter().for_each(|&stream| order.add(Ordering::Work(stream)));
        order.has_unjoined(|stream| stream == OWN)
    }

    #[test]
    fn a_side_stream_is_joined_only_by_a_chain_of_waits_after_its_last_launch() {
        let recorded = (Event(1), Stream(SIDE));
        let joined = [recorded, (Stream(OWN), Event(1))];
        assert!(!is_unjoined(&joined, &[OWN]));
        assert!(!is_unjoined(&[recorded, (Host, Event(1))], &[]));
        let through_third = [recorded, (Stream(THIRD), Event(1)), (Host, Stream(THIRD))];
        assert!(!is_unjoined(&through_third, &[]));

        assert!(is_unjoined(&[], &[OWN]));
        assert!(is_unjoined(&[recorded], &[]));
        assert!(is_unjoined(&joined, &[SIDE]));
        assert!(is_unjoined(&[(Host, Stream(OWN))], &[]));
        assert!(is_unjoined(&[(Event(1), Stream(OWN)), (Stream(SIDE), Event(1))], &[]));
    }

    #[test]
    fn what_cannot_be_followed_blames_nothing() {
        for ordering in [Ordering::Unknown, Ordering::StreamDestroyed(SIDE)] {
            let mut order = StreamOrder::default();
            order.add(Ordering::Work(SIDE));
            order.add(ordering);
            assert!(!order.has_unjoined(|_| false));
        }
    }
}
