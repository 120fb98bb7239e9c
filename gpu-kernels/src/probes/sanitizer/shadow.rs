//! What is remembered of each granule of memory, and which accesses to it race.

use core::mem::offset_of;

use warpwatch_device::spliced::{self, Window};

use super::followed::{Followed, offer, table};
use super::layout::{Kind, NO_POISON, Parties, Race, SHADOW_WORDS, SiteReport, Table};
use super::visibility::Write;
use crate::probes::memory::Scratch;

/// Each write or read is an [`Access`], or zero.
#[repr(C)]
struct Shadow {
    /// A shadow belongs to the first granule that wants it. Others go unseen, and are never mistaken for it.
    key: u64,
    last_write: u64,
    /// Of the last epoch. If two warps read, then one of these two is not the writer's.
    highest_read: u64,
    /// With its warp inverted.
    lowest_read: u64,
    /// A [`Write`], in shared memory.
    visibility: u64,
}

/// Above these bits of a shared address stands the block's rank in its cluster.
const OFFSET: u32 = 0xff_ffff;

const _: () = assert!(size_of::<Shadow>() == 8 * SHADOW_WORDS);

/// From the top: 20 bits of epoch, 5 of slot, 5 of warp, two flags, 16 bits of site and a 16-bit hash of the value.
#[derive(Clone, Copy)]
pub(super) struct Access(u64);

impl Access {
    const HASH: u64 = 0xffff;
    const SITE_SHIFT: u32 = 16;
    /// What an atomic or a copy leaves isn't known, so it never counts as the same value.
    const UNKNOWN_VALUE: u64 = 1 << 32;
    /// A store of the value that was already there.
    const UNCHANGED: u64 = 1 << 33;
    const WARP_SHIFT: u32 = 34;
    const SLOT: u64 = 0x1f << 39;
    const SLOT_AND_WARP: u64 = 0x3ff << Self::WARP_SHIFT;
    const EPOCH_SHIFT: u32 = 44;

    /// It has no value yet. Epochs start at one here, so that no access is zero.
    #[inline(always)]
    pub fn new(thread: Followed, epoch: u32, site: u32) -> Self {
        Self(
            u64::from(epoch.wrapping_add(1)) << Self::EPOCH_SHIFT
                | u64::from(thread.warp()) << Self::WARP_SHIFT
                | u64::from(site) << Self::SITE_SHIFT,
        )
    }

    #[inline(always)]
    fn site(self) -> u16 {
        (self.0 >> Self::SITE_SHIFT) as u16
    }

    #[inline(always)]
    fn differs(self, other: u64, bits: u64) -> bool {
        (self.0 ^ other) & bits != 0
    }

    /// The word of a [`Race`] if `other` is another warp's access with no barrier between the two, and otherwise zero.
    #[inline(always)]
    fn race_with(self, other: u64, is_shared: bool) -> u64 {
        let is_between_blocks = self.differs(other, Self::SLOT);
        let is_unordered = is_between_blocks | !self.differs(other, !0 << Self::EPOCH_SHIFT);
        let races = (other != 0) & self.differs(other, Self::SLOT_AND_WARP) & is_unordered;
        let parties = if is_between_blocks { Parties::Blocks } else { Parties::Warps };
        if races { Race { other_site: Self(other).site(), is_shared, parties }.word() } else { 0 }
    }
}

/// The bytes that one shadow stands for.
#[derive(Clone, Copy)]
pub(super) struct Granule {
    /// Generic.
    pub address: u64,
    pub bytes: u32,
    pub is_shared: bool,
}

impl Granule {
    /// Adds an access to the shadow, and reports what it races with. `mark` is that of the thread's last warp-wide
    /// instruction, or for a bulk copy its mbarrier's offset.
    #[inline(always)]
    pub fn visit(self, thread: Followed, access: Access, kind: Kind, mark: u32) {
        let Some((shadow, last_write)) = self.claim(thread) else { return };
        let site = access.site().into();
        if self.is_shared {
            self.follow_visibility(shadow.at(offset_of!(Shadow, visibility)), thread, site, kind, mark);
        }
        if matches!(kind, Kind::Load | Kind::Atomic) && self.is_shared && last_write == 0 {
            offer(site, offset_of!(SiteReport, reads_unwritten), 1);
            self.poison();
        }
        let access = Access(access.0 | u64::from(self.value().wrapping_mul(0x9e37_79b9) >> 16));
        let race = match kind {
            Kind::Load => self.read(shadow, access),
            Kind::Store => {
                self.store(shadow, access, last_write).max(self.against_reads(shadow, access, kind))
            }
            Kind::BulkCopy | Kind::Operand | Kind::Wait => 0,
            Kind::Atomic | Kind::Copy | Kind::GroupCopy => {
                self.update(shadow, access).max(self.against_reads(shadow, access, kind))
            }
        };
        if race != 0 {
            offer(site, offset_of!(SiteReport, race), race);
        }
    }

    #[inline(always)]
    fn follow_visibility(self, word: Scratch, thread: Followed, site: u32, kind: Kind, mark: u32) {
        let waits_on =
            |mbarrier| self.in_shared(thread, mbarrier).at(offset_of!(Shadow, visibility)).load() as u32;
        let report = |write: Write, parties: Option<Parties>| {
            if let Some(parties) = parties {
                let race = Race { other_site: write.site(), is_shared: true, parties };
                offer(site, offset_of!(SiteReport, race), race.word());
            }
        };
        match kind {
            Kind::Load | Kind::Operand => {
                let write = Write(word.load());
                report(write, write.read_by(thread, mark, waits_on));
            }
            Kind::Store => {
                let write = Write::note_store(word, thread, site, mark);
                // A copy that is masked off writes zeros, and stores of the same value aren't a race.
                if self.value() != 0 {
                    report(write, write.in_flight_for(thread, waits_on));
                }
            }
            Kind::Wait => Write::note_wait(word),
            Kind::GroupCopy => _ = word.swap(Write::group_copy(thread, site).0),
            Kind::BulkCopy => _ = word.swap(Write::bulk_copy(site, mark & OFFSET, waits_on(mark & OFFSET)).0),
            Kind::Atomic | Kind::Copy => _ = word.swap(0),
        }
    }

    /// The shadow of the granule at an offset in the block's shared memory.
    #[inline(always)]
    fn in_shared(self, thread: Followed, offset: u32) -> Scratch {
        let Table { shadows, shared_shadows, shared_shadows_of_a_block, .. } = table();
        let index = thread.slot() * shared_shadows_of_a_block + (offset >> (self.bytes / 2));
        Scratch(shadows).nth::<Shadow>(index & (shared_shadows - 1))
    }

    /// Its shadow and its last write. None if the shadow is another granule's.
    #[inline(always)]
    fn claim(self, thread: Followed) -> Option<(Scratch, u64)> {
        let Table { shadows, shared_shadows, global_shadows, .. } = table();
        let (key, shadow) = if self.is_shared {
            let offset = spliced::within(Window::Shared, self.address) as u32 & OFFSET;
            (u64::from(thread.slot() + 1) << 32 | u64::from(offset), self.in_shared(thread, offset))
        } else {
            let hash = (self.address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32;
            (self.address, Scratch(shadows).nth::<Shadow>(shared_shadows + (hash & (global_shadows - 1))))
        };
        let mut owner = shadow.at(offset_of!(Shadow, key)).load();
        let last_write = shadow.at(offset_of!(Shadow, last_write)).load();
        if owner == 0 {
            owner = shadow.at(offset_of!(Shadow, key)).compare_and_swap(0, key);
        }
        (owner == 0 || owner == key).then_some((shadow, last_write))
    }

    #[inline(always)]
    fn value(self) -> u32 {
        // SAFETY: the kernel itself reaches these bytes, with an access that is at least as wide.
        unsafe {
            match self.bytes {
                1 => (self.address as *const u8).read_volatile().into(),
                2 => (self.address as *const u16).read_volatile().into(),
                _ => (self.address as *const u32).read_volatile(),
            }
        }
    }

    #[inline(always)]
    fn poison(self) {
        let byte = table().poison;
        if byte == NO_POISON {
            return;
        }
        let word = byte * 0x0101_0101;
        // SAFETY: these bytes are in the block's shared memory, and nothing has written them.
        unsafe {
            match self.bytes {
                1 => (self.address as *mut u8).write_volatile(word as u8),
                2 => (self.address as *mut u16).write_volatile(word as u16),
                _ => (self.address as *mut u32).write_volatile(word),
            }
        }
    }

    /// The read is noted before the write is looked at, and a write does the reverse, so one of them sees the other.
    #[inline(always)]
    fn read(self, shadow: Scratch, access: Access) -> u64 {
        shadow.at(offset_of!(Shadow, highest_read)).max(access.0);
        shadow.at(offset_of!(Shadow, lowest_read)).max(access.0 ^ Access::SLOT_AND_WARP);
        let write = shadow.at(offset_of!(Shadow, last_write)).load();
        if write & Access::UNCHANGED == 0 { access.race_with(write, self.is_shared) } else { 0 }
    }

    /// Stores of the same value aren't a race.
    #[inline(always)]
    fn store(self, shadow: Scratch, access: Access, mut last: u64) -> u64 {
        const VALUE: u64 = Access::UNKNOWN_VALUE | Access::HASH;
        loop {
            let is_same = last != 0 && !access.differs(last, VALUE);
            let own = access.0 | if is_same { Access::UNCHANGED } else { 0 };
            let found = shadow.at(offset_of!(Shadow, last_write)).compare_and_swap(last, own);
            if found == last {
                return if is_same { 0 } else { access.race_with(last, self.is_shared) };
            }
            // Another store got in between. This one need only win over a record that differs.
            if !Access(access.0 | Access::UNCHANGED).differs(found, VALUE | Access::UNCHANGED) {
                return 0;
            }
            last = found;
        }
    }

    /// Nor are two atomics.
    #[inline(always)]
    fn update(self, shadow: Scratch, access: Access) -> u64 {
        let last = shadow.at(offset_of!(Shadow, last_write)).swap(access.0 | Access::UNKNOWN_VALUE);
        if last & Access::UNKNOWN_VALUE == 0 { access.race_with(last, self.is_shared) } else { 0 }
    }

    /// Nor is a store of the value that was read.
    #[inline(always)]
    fn against_reads(self, shadow: Scratch, access: Access, kind: Kind) -> u64 {
        let highest = shadow.at(offset_of!(Shadow, highest_read)).load();
        let inverted = shadow.at(offset_of!(Shadow, lowest_read)).load();
        let lowest = if inverted == 0 { 0 } else { inverted ^ Access::SLOT_AND_WARP };
        let race = |read| {
            let may_differ = kind != Kind::Store || access.differs(read, Access::HASH);
            if may_differ { access.race_with(read, self.is_shared) } else { 0 }
        };
        race(highest).max(race(lowest))
    }
}
