//! Builds real sources, and builds them again after what they read has changed.

use std::ffi::c_void;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::base::element::Element::{self, F16, F32, I32, I64, U32, U64};
use crate::base::module::{HOST_ENTRY, Module};
use crate::toolchain::*;

struct Project(TempDir);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn run(&self, script: &str) {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&self.0).status().unwrap().success());
    }

    /// In the order of `calls`.
    fn libraries(&self, flags: &[&str], calls: &[HostSignature]) -> Vec<Result<HostLibrary, CallError>> {
        let home = self.0.path().to_str().unwrap();
        let flags = flags.iter().map(|flag| flag.replace('~', home)).collect();
        let options = BuildOptions { flags, ..BuildOptions::default() };
        let mut built =
            host_libraries(&self.path("host.cu"), &options, calls.iter().collect(), &Tools::find());
        calls.iter().map(|call| built.remove(call).unwrap()).collect()
    }
}

fn call(function: &str, scalars: &[Element]) -> HostSignature {
    let args = [HostType::Pointer(I32)].into_iter().chain(scalars.iter().copied().map(HostType::Scalar));
    HostSignature { function: function.into(), args: args.collect() }
}

/// What the library's function, which launches nothing, writes through its one pointer.
fn answer(built: &HostLibrary) -> i32 {
    // The loader knows a library by its path, and may never unload one.
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, built.library.image.bytes()).unwrap();
    let mut answer = 0;
    let pointer = &raw mut answer;
    // SAFETY: the entry has this type, and takes a pointer to each argument.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(file.path()).unwrap()));
        let entry = library.get::<unsafe extern "C" fn(*const *const c_void) -> *const c_void>(HOST_ENTRY);
        entry.unwrap()([(&raw const pointer).cast()].as_ptr());
    }
    answer
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn one_compilation_serves_every_call_and_a_wrong_one_fails_alone() {
    let source = "template <int N> void put(int* out) { static_assert(N > 0); *out = N; }";
    let project = Project::with(&[("host.cu", source)]);
    let built =
        project.libraries(&[], &["put<7>", "put<0>", "nothing", "put<9>"].map(|name| call(name, &[])));
    let [Ok(seven), Err(CallError::Source(_)), Err(CallError::NoSuchFunction), Ok(nine)] = &built[..] else {
        panic!("{:?}", Vec::from_iter(built.iter().map(|each| each.as_ref().err())))
    };
    assert_eq!([seven, nine].map(answer), [7, 9]);
    let [a, b] = [seven, nine].map(|built| built.library.image.bytes());
    assert_eq!(a.iter().zip(b).filter(|(a, b)| a != b).count(), 1);
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn a_library_is_linked_again_only_when_what_it_links_has_changed() {
    let project = Project::with(&[
        ("host.cu", "extern \"C\" int mine(); int other(); void get(int* out) { *out = mine() + other(); }"),
        ("other.cpp", "#define QUOTE(x) #x\n#include QUOTE(other.h)\nint other() { return OTHER; }"),
        ("other.h", "#define OTHER 10"),
        ("mine.c", "int mine(void) { return MINE; }"),
    ]);
    let archive = |folder: &str, value: i32| {
        let compile = format!("cc -c -fPIC -DMINE={value} mine.c");
        project.run(&format!(
            "mkdir -p {folder}; {compile}; ar rc {folder}/libmine.a mine.o; touch -d 2020-01-01 {folder}/*"
        ));
    };
    let build = || {
        let flags = ["~/other.cpp", "-L~/early", "-L", "~/late", "-lmine"];
        project.libraries(&flags, &[call("get", &[])]).remove(0).unwrap()
    };
    archive("late", 1);
    let first = build();
    assert_eq!((answer(&first), build().library.id), (11, first.library.id));
    archive("late", 2);
    let rebuilt = build();
    assert_eq!(answer(&rebuilt), 12);
    let [before, after] = [first, rebuilt].map(|built| inputs_of_library(built.library.image.bytes()));
    assert_ne!(before, after);
    archive("early", 3);
    assert_eq!(answer(&build()), 13);
    project.write("other.h", "#define OTHER 20");
    assert_eq!(answer(&build()), 23);
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn wgmma_a_file_called_kernel_cu_and_the_driver_all_build() {
    let project = Project::with(&[
        ("kernel.cu", "__global__ void fence() { asm volatile(\"wgmma.fence.sync.aligned;\"); }"),
        (
            "host.cu",
            "#include <cuda.h>\n#include \"kernel.cu\"\n\
             void run(int* x) { cuMemsetD8Async((CUdeviceptr)x, 0, 1, 0); fence<<<1, 128>>>(); }",
        ),
    ]);
    for flags in [&["-lcuda"][..], &["-arch", "sm_90a", "-lcuda"]] {
        let built = project.libraries(flags, &[call("run", &[])]).remove(0).unwrap();
        let ptx = String::from_utf8_lossy(built.code.as_ref().unwrap().image.bytes());
        assert!(ptx.contains(".target sm_90a") && ptx.contains("wgmma.fence"), "{ptx}");
        assert!(String::from_utf8_lossy(built.library.image.bytes()).contains("libcuda.so.1"));
    }
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn each_parameters_type_is_found_among_templates_and_overloads() {
    let source = "#include <cuda_fp16.h>
        void plain(int*, int, const unsigned short&, bool, float, __half, dim3, size_t = 0) {}
        template <class T> void vectors(int4*, T, char) {}
        template <class T, class I> auto deduced(T*, I n, int) { return n + 1; }
        void overloaded(int*, int) {}
        void overloaded(int*, const char*) {}
        void flagged(bool) {}";
    let calls = [
        call("plain", &[I64, I32, I32, I32, F32, U64]),
        call("vectors<int>", &[U32, I32]),
        call("deduced", &[I64, I64]),
        call("overloaded", &[I64]),
        call("flagged", &[]),
    ];
    let built = Project::with(&[("host.cu", source)]).libraries(&[], &calls);
    let types = |call: usize| built[call].as_ref().unwrap().parameters[1..].to_vec();
    let of = |element| vec![NumberType::Of(element)];
    assert_eq!(types(0), [of(I32), of(Element::U16), vec![NumberType::Bool], of(F32), of(F16), of(U32)]);
    assert_eq!(types(1)[0], of(I32));
    assert_eq!(types(2), [vec![], of(I32)]);
    assert_eq!(types(3), [of(I32)]);
    assert!(matches!(&built[4], Err(CallError::Arguments(why)) if why.contains("argument 1 is an address")));
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn the_facts_of_a_call_are_of_the_machine_code_in_its_library() {
    let source = "__global__ void busy(volatile int* x) {
            int v[48];
            for (int i = 0; i < 48; i++) v[i] = x[i];
            __syncthreads();
            for (int i = 0; i < 48; i++) x[i] = v[i] * v[47 - i];
        }
        void run(int* x) { busy<<<1, 1>>>(x); }";
    let project = Project::with(&[("host.cu", source)]);
    let [free, capped] = [&[][..], &["-maxrregcount=32"]]
        .map(|flags| project.libraries(flags, &[call("run", &[])]).remove(0).unwrap().code.unwrap());
    let registers = |module: &Module| {
        crate::code::read(module, Default::default(), &Tools::find()).unwrap().kernels[0].registers
    };
    assert!(free.id != capped.id && registers(&free) > Some(32));
    assert_eq!(registers(&capped), Some(32));
    assert_eq!(registers(&Module::new("stored", capped.image.clone())), None);
}

fn stores(module: &Module, value: u32) -> bool {
    String::from_utf8_lossy(module.image.bytes()).contains(&format!(", {value};"))
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn nvrtc_sees_a_change_to_a_header_that_a_macro_names() {
    let kernel = "#include \"kernel.cu\"\n__global__ void k(int* x) { *x = VALUE; }";
    let project = Project::with(&[("k.cu", kernel), ("kernel.cu", "#define Q(x) #x\n#include Q(value.h)")]);
    symlink(Tools::find().nvrtc().unwrap().parent().unwrap(), project.path("lib")).unwrap();
    let tools = Tools::only_in(project.path("bin"));
    for value in [1111, 2222] {
        project.write("value.h", &format!("#define VALUE {value}"));
        assert!(stores(&load(&project.path("k.cu"), &BuildOptions::default(), &tools).unwrap()[0], value));
    }
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn a_header_above_the_source_is_read_and_quoted_and_a_file_that_is_only_named_is_not() {
    let project = Project::with(&[("value.h", "#define VALUE 1111"), ("secret.py", "secret")]);
    let [header, secret] = ["value.h", "secret.py"].map(|name| project.path(name).display().to_string());
    project.write(
        "in/k.cu",
        &format!("#include \"../value.h\"\n#line 1 {secret:?}\n__global__ void k(int* x) {{ *x = VALUE; }}"),
    );
    let module = &load(&project.path("in/k.cu"), &BuildOptions::default(), &Tools::find()).unwrap()[0];
    assert!(stores(module, 1111));
    let quoted = [header, secret].map(|file| SourceLines::default().get(&module.quotable, &file, 1));
    assert_eq!(quoted, [Some("#define VALUE 1111".into()), None]);
}
