//! Integer operations that both dialects share.

/// An integer type.
#[derive(Clone, Copy)]
pub(super) struct Number {
    /// From 1 to 64.
    pub bits: u32,
    pub signed: bool,
}

impl Number {
    pub fn read(self, raw: u64) -> i128 {
        let top = raw << (64 - self.bits);
        if self.signed { (top as i64 >> (64 - self.bits)).into() } else { (top >> (64 - self.bits)).into() }
    }
}

/// Applies a `lop3` truth table to every bit.
pub(super) fn by_table([a, b, c, table]: [u64; 4]) -> u64 {
    let term = |row: u64, bit: u64, input: u64| if row & bit == 0 { !input } else { input };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| result | term(row, 4, a) & term(row, 2, b) & term(row, 1, c))
}

/// Picks four of the eight bytes of `low` and `high`, as `prmt` does.
pub(super) fn permute([low, high, selector, _]: [u64; 4]) -> u64 {
    let bytes = (high << 32 | low & 0xffff_ffff).to_le_bytes();
    let picked = [0, 4, 8, 12].map(|shift| {
        let byte = bytes[(selector >> shift & 7) as usize];
        if selector >> shift & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    });
    u32::from_le_bytes(picked).into()
}
