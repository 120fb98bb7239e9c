//! Checks the forwarders, and prints the results file that it is given.

mod forwarders;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    forwarders::check();
    #[cfg(feature = "beside-driver")]
    {
        unsafe extern "C" {
            safe fn neighbour_init(flags: u32) -> u32;
        }
        assert_eq!(neighbour_init(901), 901);
        let (mut free, mut total) = (0, 0);
        // SAFETY: both pointers are writable.
        unsafe { cust::sys::cuMemGetInfo_v2(&mut free, &mut total) };
        assert_eq!((free, total), (1, 2));
    }
    let saved = std::fs::read(std::env::args().nth(1).ok_or("give a results file")?)?;
    print!("{}", serde_json::from_slice::<warpwatch::Results>(&saved)?);
    Ok(())
}
