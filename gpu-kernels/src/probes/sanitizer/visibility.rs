//! When the last write to a granule of shared memory may be read or overwritten: by the writer's own warp, or after a
//! copy's wait.

use warpwatch_device::thread;

use super::followed::Followed;
use super::layout::{NO_MARK, Parties};
use crate::probes::memory::Scratch;

/// A thread's groups of `cp.async`. Each count wraps.
#[derive(Clone, Copy)]
pub(super) struct Groups {
    committed: u16,
    waited: u16,
    /// `waited` as it was at the barrier before its last wait, which is all that other warps can rely on until the next.
    waited_before: u16,
    /// That of its last wait.
    epoch: u16,
}

impl Groups {
    #[inline(always)]
    pub fn of(thread: Followed) -> Self {
        let word = thread.groups().load();
        let part = |at: u32| (word >> (16 * at)) as u16;
        Self { committed: part(0), waited: part(1), waited_before: part(2), epoch: part(3) }
    }

    /// Commits so many groups, and then waits until at most `in_flight` are left.
    #[inline(always)]
    pub fn advance(thread: Followed, commits: u32, in_flight: u32) {
        let mut own = Self::of(thread);
        own.committed = own.committed.wrapping_add(commits as u16);
        if u32::from(own.committed.wrapping_sub(own.waited)) > in_flight {
            let epoch = thread.epoch().0 as u16;
            if epoch != own.epoch {
                own.waited_before = own.waited;
            }
            own.waited = own.committed.wrapping_sub(in_flight as u16);
            own.epoch = epoch;
        }
        let part = |count: u16, at: u32| u64::from(count) << (16 * at);
        thread.groups().swap(
            part(own.committed, 0) | part(own.waited, 1) | part(own.waited_before, 2) | part(own.epoch, 3),
        );
    }
}

/// From the top: 2 bits of kind, 16 of site, 16 that say who, and a count. An mbarrier's own word counts its waits.
#[derive(Clone, Copy)]
pub(super) struct Write(pub u64);

impl Write {
    /// Who is a thread, and the count is the mark of its last warp-wide instruction.
    const STORE: u64 = 1;
    /// Who is a thread, and the count is the copy's group.
    const GROUP_COPY: u64 = 2;
    /// Who is an mbarrier's offset in words, and the count is that of the waits on it so far.
    const BULK_COPY: u64 = 3;
    const COUNT: u32 = (1 << 30) - 1;
    /// Several threads of the warp stored, so any of them may be reading its own value.
    const SEVERAL: u32 = 1 << 15;

    #[inline(always)]
    fn new(kind: u64, site: u32, who: u32, count: u32) -> Self {
        Self(
            kind << 62
                | u64::from(site) << 46
                | u64::from(who & 0xffff) << 30
                | u64::from(count & Self::COUNT),
        )
    }

    #[inline(always)]
    pub fn site(self) -> u16 {
        (self.0 >> 46) as u16
    }

    #[inline(always)]
    fn who(self) -> u32 {
        (self.0 >> 30) as u32 & 0xffff
    }

    #[inline(always)]
    fn count(self) -> u32 {
        self.0 as u32 & Self::COUNT
    }

    /// Whether it is a store by this thread's warp, with no warp-wide instruction since.
    #[inline(always)]
    fn is_unsynchronised(self, thread: Followed, mark: u32) -> bool {
        let warp = |number: u32| (number & !Self::SEVERAL) / thread::warp_size();
        (self.0 >> 62 == Self::STORE)
            & (mark != NO_MARK)
            & (self.count() == mark & Self::COUNT)
            & (warp(self.who()) == warp(thread.number()))
    }

    /// Gives the write before it.
    #[inline(always)]
    pub fn note_store(word: Scratch, thread: Followed, site: u32, mark: u32) -> Self {
        let by = |who| if mark == NO_MARK { 0 } else { Self::new(Self::STORE, site, who, mark).0 };
        let last = Self(word.swap(by(thread.number())));
        if last.is_unsynchronised(thread, mark) & (last.who() != thread.number()) {
            word.swap(by(thread.number() | Self::SEVERAL));
        }
        last
    }

    /// An mbarrier may lie where a copy once landed, and its count mustn't be taken for that copy's group.
    #[inline(always)]
    pub fn note_wait(word: Scratch) {
        let last = Self(word.load());
        if last.0 >> 62 == Self::GROUP_COPY {
            word.compare_and_swap(last.0, last.count().into());
        }
        word.add(1);
    }

    #[inline(always)]
    pub fn group_copy(thread: Followed, site: u32) -> Self {
        Self::new(Self::GROUP_COPY, site, thread.number(), Groups::of(thread).committed.into())
    }

    /// `mbarrier` is its offset in shared memory.
    #[inline(always)]
    pub fn bulk_copy(site: u32, mbarrier: u32, waits: u32) -> Self {
        Self::new(Self::BULK_COPY, site, mbarrier / 8, waits)
    }

    /// Whom this thread races with, if it is a copy that the thread can't know to have landed. `waits_on` counts the
    /// waits on the mbarrier at an offset.
    #[inline(always)]
    pub fn in_flight_for(self, thread: Followed, waits_on: impl FnOnce(u32) -> u32) -> Option<Parties> {
        if self.0 >> 62 == Self::BULK_COPY {
            return (waits_on(8 * self.who()) & Self::COUNT == self.count()).then_some(Parties::Copy);
        }
        if self.0 >> 62 != Self::GROUP_COPY {
            return None;
        }
        let groups = Groups::of(thread.neighbour(self.who()));
        let is_after = |waited: u16| (self.count() as u16).wrapping_sub(waited) as i16 >= 0;
        let is_other_warp = self.who() / thread::warp_size() != thread.number() / thread::warp_size();
        let lacks_barrier = is_other_warp && groups.epoch == thread.epoch().0 as u16;
        if is_after(groups.waited) {
            Some(Parties::Copy)
        } else {
            (lacks_barrier & is_after(groups.waited_before)).then_some(Parties::Warps)
        }
    }

    /// Whom this thread races with if it reads now.
    #[inline(always)]
    pub fn read_by(self, thread: Followed, mark: u32, waits_on: impl FnOnce(u32) -> u32) -> Option<Parties> {
        match self.0 >> 62 {
            Self::GROUP_COPY | Self::BULK_COPY => self.in_flight_for(thread, waits_on),
            _ => {
                let is_anothers = (self.who() != thread.number()) & (self.who() & Self::SEVERAL == 0);
                (self.is_unsynchronised(thread, mark) & is_anothers).then_some(Parties::Threads)
            }
        }
    }
}
