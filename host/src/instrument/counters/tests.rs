use gpu_kernels::probes::counters::layout::{Tag, WORST_ROWS, WorstLane};

use super::layout::{PlannedSite, Slot};
use super::{Assembly, Counted, CountedSite, Layout, Misses, Operation, Space, Touched, probed};
use crate::base::executed::Runs;
use crate::base::instruction::Instruction;
use crate::base::module::ModuleId;
use crate::base::units::Dim3;
use crate::instrument::Subject;
use crate::instrument::forms::{Access, Form, Lanes, NEIGHBOURS, expected_bytes, forms};

fn module(body: &str) -> String {
    format!(".version 8.0\n.target sm_90\n.address_size 64\n.entry k()\n{{\n{body}\nret;\n}}\n")
}

fn instruction(text: &str) -> Instruction {
    crate::ptx::parse(&module(&format!("{text};"))).unwrap().functions["k"].instructions[0].clone()
}

#[track_caller]
fn assert_forms(text: &str, expected: &[Form]) {
    assert_eq!(forms(&instruction(text)), expected, "{text}");
}

#[track_caller]
fn assert_access(text: &str, expected: Access) {
    assert_forms(text, &[Form::Access(expected)]);
}

fn load(space: Space, base: &str, bytes: u32) -> Access<'_> {
    Access { space: Some(space), operation: Operation::Load, base, offset: 0, bytes, lanes: Lanes::All }
}

fn store(space: Space, base: &str, bytes: u32) -> Access<'_> {
    Access { operation: Operation::Store, ..load(space, base, bytes) }
}

#[test]
fn an_access_is_as_wide_as_its_whole_vector() {
    assert_access("ld.global.u8 %rs1, [%rd1]", load(Space::Global, "%rd1", 1));
    assert_access(
        "ld.global.nc.L2::128B.v4.f32 {%f1, %f2, %f3, %f4}, [%rd1]",
        load(Space::Global, "%rd1", 16),
    );
    assert_access("st.shared::cta.v2.b16 [%r1], {%rs1, %rs2}", store(Space::Shared, "%r1", 4));
    assert_access("st.local.v2.f64 [%rd1], {%fd1, %fd2}", store(Space::Local, "%rd1", 16));
}

#[test]
fn an_address_may_be_generic_or_a_name_and_have_an_offset() {
    assert_access("ld.f32 %f1, [%rd1]", Access { space: None, ..load(Space::Global, "%rd1", 4) });
    assert_access("ld.shared.f32 %f1, [tile+64]", Access { offset: 64, ..load(Space::Shared, "tile", 4) });
    let before = Access { offset: 8u64.wrapping_neg(), ..load(Space::Global, "%rd1", 4) };
    assert_access("ld.global.f32 %f1, [%rd1+-8]", before);
    // As Triton spells it.
    assert_access("@%p1 ld.global.b32 { %r1 }, [ %rd1 + 0 ]", load(Space::Global, "%rd1", 4));
}

#[test]
fn atomics_are_neither_loads_nor_stores() {
    let atomic = |space, base, bytes| Access { operation: Operation::Atomic, ..load(space, base, bytes) };
    assert_access("atom.global.cas.b64 %rd2, [%rd1], %rd3, %rd4", atomic(Space::Global, "%rd1", 8));
    assert_access("red.shared.add.u32 [%r1], 1", atomic(Space::Shared, "%r1", 4));
}

#[test]
fn what_reaches_no_counted_memory_has_no_form() {
    for text in [
        "add.f32 %f1, %f1, %f2",
        "ld.param.u64 %rd1, [k_param_0]",
        "ld.const.f32 %f1, [weights+4]",
        "cp.async.wait_group 1",
        "cp.async.mbarrier.arrive.shared.b64 [%r1]",
        "cp.async.bulk.prefetch.L2.global [%rd1], 256",
        "bar.warp.sync -1",
        "bar.arrive 1, 64",
    ] {
        assert_forms(text, &[]);
    }
}

#[test]
fn barriers_that_wait_are_counted() {
    for text in ["bar.sync 0", "barrier.sync.aligned 1, 64", "bar.red.popc.u32 %r1, 0, %p1"] {
        assert_forms(text, &[Form::Barrier]);
    }
}

#[test]
fn eight_lanes_name_the_rows_of_each_matrix() {
    let two = Access { lanes: Lanes::Rows(16), ..load(Space::Shared, "%r1", 16) };
    assert_access("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r2, %r3}, [%r1]", two);
    let one = Access { lanes: Lanes::Rows(8), ..store(Space::Shared, "%r1", 16) };
    assert_access("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r1], {%r2}", one);
}

#[test]
fn a_fragment_has_the_shape_of_its_operand_and_order() {
    let halves = |rows, row_bytes| Access {
        lanes: Lanes::Matrix { rows, row_bytes, stride: Some("%r9"), element_bits: 16 },
        ..load(Space::Global, "%rd1", 4)
    };
    assert_access("wmma.load.a.sync.aligned.row.m32n8k16.global.f16 {%r1}, [%rd1], %r9", halves(32, 32));
    assert_access("wmma.load.a.sync.aligned.col.m32n8k16.global.f16 {%r1}, [%rd1], %r9", halves(16, 64));
    assert_access("wmma.load.b.sync.aligned.col.m32n8k16.global.f16 {%r1}, [%rd1], %r9", halves(8, 32));
    let lanes = Lanes::Matrix { rows: 16, row_bytes: 64, stride: None, element_bits: 32 };
    let sums = Access { lanes, ..store(Space::Shared, "%r1", 8) };
    assert_access("wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [%r1], {%f1}", sums);
}

#[test]
fn an_asynchronous_copy_always_stores_and_loads_unless_told_not_to() {
    for (text, lanes) in [
        ("cp.async.cg.shared.global [%r1], [%rd1], 16", Lanes::All),
        ("cp.async.cg.shared.global [%r1], [%rd1], 0x10, 0x10", Lanes::All),
        ("cp.async.cg.shared.global [%r1], [%rd1], 16, %r2", Lanes::Unless("%r2")),
        ("cp.async.cg.shared.global.L2::cache_hint [%r1], [%rd1], 16, %rd2", Lanes::All),
        ("cp.async.cg.shared.global.L2::cache_hint [%r1], [%rd1], 16, %p1, %rd2", Lanes::Unless("%p1")),
    ] {
        let from = Access { lanes, ..load(Space::Global, "%rd1", 16) };
        assert_forms(text, &[Form::Access(from), Form::Access(store(Space::Shared, "%r1", 16))]);
    }
}

#[test]
fn a_bulk_copy_is_counted_by_its_bytes() {
    let bulk = |operation, bytes| {
        [Form::Bulk { operation, bytes }, Form::Uncounted("the distinct bytes of a bulk copy")]
    };
    assert_forms(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [%rd1], %r2, [%r3]",
        &bulk(Operation::BulkLoad, "%r2"),
    );
    assert_forms(
        "cp.async.bulk.global.shared::cta.bulk_group [%rd1], [%r1], 512",
        &bulk(Operation::BulkStore, "512"),
    );
    let expecting = instruction("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1], 4096");
    assert_eq!(
        expected_bytes(&expecting),
        Some(Form::Bulk { operation: Operation::BulkLoad, bytes: "4096" })
    );
    assert_eq!(expected_bytes(&instruction("mbarrier.init.shared::cta.b64 [%r1], 1")), None);
}

#[test]
fn a_fetch_gives_its_texture_and_coordinates() {
    let line = Form::Fetch { handle: "%rd1", x: "%r1", y: None, is_float: false };
    assert_forms("tex.1d.v4.f32.s32 {%f1, %f2, %f3, %f4}, [%rd1, {%r1}]", &[line]);
    let plane = || Form::Fetch { handle: "%rd1", x: "%f5", y: Some("%f6"), is_float: true };
    assert_forms("tex.2d.v4.u32.f32 {%r1, %r2, %r3, %r4}, [%rd1, {%f5, %f6}]", &[plane()]);
    let gather = "tld4.r.2d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [%rd1, {%f5, %f6}]";
    assert_forms(gather, &[plane(), Form::Uncounted(NEIGHBOURS)]);
}

#[test]
fn what_cannot_be_counted_is_named() {
    for (text, word) in [
        ("tex.3d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [%rd1, {%f5, %f6, %f7, %f7}]", "3D texture"),
        ("suld.b.2d.b32.trap {%r1}, [%rd1, {%r2, %r3}]", "surface"),
        ("tcgen05.mma.cta_group::1.kind::f16 [%r1], %rd1, %rd2, %r2, %p1", "tcgen05"),
        ("multimem.st.global.f32 [%rd1], %f1", "multimem"),
        ("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r1], %r2, [%r3]", "asynchronous store"),
        ("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%rd1, {%r1}], [%r2]", "tensor copy"),
        ("cp.async.bulk.shared::cluster.shared::cta [%r1], [%r2], 64, [%r3]", "between blocks"),
        ("call %rd1, (), prototype", "through a pointer"),
        ("ld.global.b24 %r1, [%rd1]", "unknown form"),
    ] {
        let instruction = instruction(text);
        let forms = forms(&instruction);
        assert!(matches!(forms[..], [Form::Uncounted(what)] if what.contains(word)), "{text} gave {forms:?}");
    }
}

/// The kernel's own text once it has probes, and their layout.
fn rewritten(body: &str, assembly: &Assembly) -> (String, Layout) {
    let text = module(body);
    let launch = crate::plan::build::launch(ModuleId::default(), "k", Dim3::x(4), Dim3::x(1024), Vec::new());
    let ptx = crate::ptx::parse(&text).unwrap();
    let (rewritten, layout) =
        probed(Subject::of_test(&text, &ptx, &launch, &[]), assembly, super::Sample::ALL);
    (rewritten.ptx.split_once(".entry k").unwrap().1.to_owned(), layout)
}

#[test]
fn every_lane_calls_the_probe_of_a_guarded_access() {
    let (text, layout) = rewritten("@!%p1 st.global.f32 [%rd1], %f1;", &Assembly::default());
    let tag = layout.sites[0].slot.tag(2 | Tag::WRITES);
    assert!(text.contains(&format!("selp.b32 %ww_site, 0, {tag}, %p1;")), "{text}");
    assert!(text.contains("; call warpwatch_global, (%ww_address, %ww_site, %ww_row);"), "{text}");
}

#[test]
fn a_generic_access_has_a_site_in_each_space() {
    let (_, layout) = rewritten("ld.f32 %f1, [%rd1];", &Assembly::default());
    let spaces: Vec<_> = layout.sites.iter().map(|site| site.space).collect();
    assert_eq!(spaces, [Space::Global, Space::Shared, Space::Local]);
}

#[test]
fn shared_accesses_have_one_probe_until_their_lanes_or_addresses_may_differ() {
    let probes = |second: &str| {
        let (text, layout) =
            rewritten(&format!("ld.shared.u16 %rs1, [%r1];\n{second}"), &Assembly::default());
        assert_eq!(layout.sites.len(), 2);
        text.matches("call warpwatch_shared").count()
    };
    assert_eq!(probes("ld.shared.u16 %rs2, [%r1+128];"), 1);
    assert_eq!(probes("ld.shared.u16 %rs2, [%r1+2];"), 2);
    assert_eq!(probes("@%p1 ld.shared.u16 %rs2, [%r1+128];"), 2);
    assert_eq!(probes("shl.b32 %r1, %r1, 1;\nld.shared.u16 %rs2, [%r1];"), 2);
    assert_eq!(probes("@%p1 ret;\nld.shared.u16 %rs2, [%r1];"), 2);
}

#[test]
fn joined_accesses_are_counted_once_at_their_whole_width() {
    let body = "ld.global.f32 %f1, [%rd1];\nld.global.f32 %f2, [%rd1+4];";
    let [first, second] = ["%f1", "%f2"].map(|to| module(body).find(&format!("ld.global.f32 {to}")).unwrap());
    let (text, layout) = rewritten(body, &Assembly { widened: [(first, 8)].into(), gone: [second].into() });
    let sites: Vec<_> = layout.sites.iter().map(|site| (site.at, site.bytes)).collect();
    assert_eq!(sites, [(first, 8)]);
    assert!(text.contains("and.b64 %ww_address, %ww_address, -8;"), "{text}");
}

#[test]
fn only_constant_loads_through_a_register_have_a_site() {
    let body = "ld.const.f32 %f1, [weights+4];\nld.const.f32 %f2, [%rd1];\nld.const.f32 %f3, [%rd1+4];";
    let (text, layout) = rewritten(body, &Assembly::default());
    assert_eq!(Vec::from_iter(layout.sites.iter().map(|site| site.space)), [Space::Constant; 2]);
    assert_eq!(text.matches("call warpwatch_constant").count(), 1);
}

#[test]
fn only_correctly_rounded_divisions_have_their_operands_tested() {
    let body = "div.rn.f32 %f1, %f2, %f3;\ndiv.approx.f32 %f1, %f4, %f3;\nsqrt.rn.f32 %f1, %f5;";
    let (text, layout) = rewritten(body, &Assembly::default());
    assert_eq!(layout.slow_paths.len(), 2);
    let tested =
        ["abs.f32 %ww_size, %f2", "%ww_size, %f4", "mov.f32 %ww_size, %f5"].map(|test| text.contains(test));
    assert_eq!(tested, [true, false, true], "{text}");
}

#[test]
fn the_probes_leave_a_full_block_enough_registers() {
    let (text, _) = rewritten("", &Assembly::default());
    assert!(text.contains(".maxnreg 64 {"), "{text}");
}

/// A layout for 100 blocks and the buffers `x` and `y`, with the words that its probes are made to have left.
struct MadeUp {
    layout: Layout,
    /// The row, the first word in it, and the values.
    writes: Vec<(usize, usize, Vec<u64>)>,
}

impl MadeUp {
    fn new(sampled: u64) -> Self {
        Self { layout: Layout::new(vec!["x".into(), "y".into()], 100), writes: vec![(0, 0, vec![sampled])] }
    }

    /// Finds the counters as a probe does, from the slot's tag.
    fn write(&mut self, row: usize, slot: Slot, values: &[u64]) {
        self.writes.push((row, Tag(slot.tag(0)).word() as usize, values.to_vec()));
    }

    fn site(&mut self, space: Space, operation: Operation, bytes: u32, values: &[u64]) -> Slot {
        let slot = self.layout.site_slot(space);
        self.layout.sites.push(PlannedSite { at: self.layout.sites.len(), space, operation, bytes, slot });
        self.write(0, slot, values);
        slot
    }

    fn basic_block(&mut self, instructions: &[usize], warps: u64, idle_lanes: u64) {
        let slot = self.layout.run_slot();
        self.layout.basic_blocks.push((slot, instructions.to_vec()));
        self.write(0, slot, &[warps, idle_lanes]);
    }

    fn words(&self) -> Vec<u64> {
        let mut words = vec![0; self.layout.all_words()];
        for (row, first, values) in &self.writes {
            words[row * self.layout.row_words() + first..][..values.len()].copy_from_slice(values);
        }
        words
    }

    fn read(&self) -> Counted {
        self.layout.read(&self.words()).unwrap()
    }
}

#[test]
fn rows_add_up_and_a_sample_is_scaled_to_the_whole_launch() {
    let mut made_up = MadeUp::new(25);
    let slot = made_up.site(Space::Global, Operation::Atomic, 4, &[1, 32, 8, 4, 2, 5, 1, 0, 1, 0]);
    made_up.write(made_up.layout.rows() - 1, slot, &[2, 40, 10, 6, 3, 1, 2, 1, 0, 2]);
    made_up.basic_block(&[7, 9], 3, 24);
    let counted = made_up.read();
    let expected = CountedSite {
        at: 0,
        space: Space::Global,
        operation: Operation::Atomic,
        bytes: 4,
        requests: 12.0,
        lanes: 288.0,
        units: 72.0,
        fewest_units: 40.0,
        cache_lines: 20.0,
        l1_wavefronts: 20.0,
        collisions: 24.0,
        misses: Misses { in_l1: 1.0, first: 1.0 / 3.0 },
        buffers: vec!["y".into(), "x".into()],
        conflict: None,
    };
    assert_eq!(counted.sites, [expected]);
    assert_eq!(counted.runs, [7, 9].map(|at| (at, Runs { warps: 12.0, lanes: 288.0 })).into());
    assert_eq!(counted.share_counted, 0.25);
}

#[test]
fn a_conflict_keeps_only_the_lanes_of_its_worst_request() {
    let mut made_up = MadeUp::new(100);
    let slot = made_up.site(Space::Shared, Operation::Load, 4, &[2, 5, 5, 2]);
    made_up.site(Space::Shared, Operation::Store, 4, &[1, 32, 1, 1]);
    let word = |ways, request, address| WorstLane { ways, request, address }.word();
    let lanes = vec![word(3, 7, 0), word(2, 9, 4), word(3, 7, 128), word(3, 6, 8), word(3, 7, 256)];
    made_up.writes.push((made_up.layout.rows(), WORST_ROWS * Tag(slot.tag(0)).word() as usize, lanes));
    let sites = made_up.read().sites;
    let conflict = sites[0].conflict.as_ref().unwrap();
    assert_eq!((conflict.ways, conflict.lanes.len()), (3, 32));
    assert_eq!(conflict.lanes[..6], [Some(0), None, Some(128), None, Some(256), None]);
    assert_eq!(sites[1].conflict, None);
}

#[test]
fn distinct_bytes_come_from_every_block_and_are_not_scaled() {
    let mut made_up = MadeUp::new(25);
    made_up.writes.push((1, 7, vec![400, 20, 64, 2]));
    let touched =
        Touched { read_bytes: 400.0, read_sectors: 20.0, written_bytes: 64.0, written_sectors: 2.0 };
    assert_eq!(made_up.read().touched, [("y".to_owned(), touched)].into());
}

#[test]
fn the_busiest_block_is_set_against_the_mean_of_all() {
    let mut made_up = MadeUp::new(25);
    made_up.writes.extend([(0, 1, vec![600, 50]), (1, 1, vec![400, 30])]);
    assert_eq!(made_up.read().busiest_block, 5.0);
}

#[test]
fn each_word_of_a_local_access_has_its_own_sectors() {
    let mut made_up = MadeUp::new(100);
    made_up.site(Space::Local, Operation::Load, 16, &[1, 32, 8, 4, 2, 9]);
    let site = &made_up.read().sites[0];
    assert_eq!([site.units, site.fewest_units, site.cache_lines, site.collisions], [32.0, 16.0, 8.0, 0.0]);
}

#[test]
fn a_bulk_copy_wastes_nothing() {
    let mut made_up = MadeUp::new(100);
    made_up.site(Space::Global, Operation::BulkLoad, 0, &[1, 1, 128]);
    let site = &made_up.read().sites[0];
    assert_eq!([site.units, site.fewest_units, site.cache_lines], [128.0, 128.0, 32.0]);
}

#[test]
fn what_never_ran_is_neither_a_site_nor_a_gap() {
    let mut made_up = MadeUp::new(100);
    made_up.site(Space::Shared, Operation::Store, 4, &[]);
    made_up.basic_block(&[0, 1], 0, 0);
    made_up.basic_block(&[2], 1, 0);
    made_up.layout.uncounted = vec![(1, "skipped"), (2, "reached")];
    let counted = made_up.read();
    assert_eq!(counted.sites, []);
    assert_eq!(counted.uncounted, [(2, "reached")]);
}

#[test]
fn too_few_words_or_an_empty_sample_give_no_counts() {
    let whole = MadeUp::new(1);
    let words = whole.words();
    assert!(whole.layout.read(&words).is_some());
    assert!(whole.layout.read(&words[..words.len() - 1]).is_none());
    assert!(whole.layout.read(&MadeUp::new(0).words()).is_none());
}
