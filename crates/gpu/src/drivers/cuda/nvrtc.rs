//! Finds NVRTC, NVIDIA's run-time compiler, and compiles a kernel to a cubin with it.
//!
//! `cudarc` looks for one major version, fixed when it is built, and only on the library path. Here the
//! version must suit the driver, which refuses a cubin from a later major version, and the library is
//! often in a Python package's folder. So these few functions are bound directly.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, ptr};

use evolute_core::BackendError;
use libloading::Library;

/// These are the major versions to look for, the preferred one first.
const MAJORS: [i32; 2] = [13, 12];

/// Fused multiply-add would make results depend on how the compiler arranged each variant.
pub(super) const OPTIONS: [&str; 4] = ["--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"];

type Status = c_int;
type Handle = *mut c_void;
type Strings = *const *const c_char;

/// `Getter` is a pair of functions that give the size of one of a program's outputs, and then its bytes.
#[derive(Clone, Copy)]
struct Getter {
    size: unsafe extern "C" fn(Handle, *mut usize) -> Status,
    bytes: unsafe extern "C" fn(Handle, *mut c_char) -> Status,
}

pub(super) struct Nvrtc {
    /// The version is a major and a minor number.
    pub version: (i32, i32),
    /// These are the compute capabilities that it compiles for.
    architectures: Vec<i32>,
    create:
        unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> Status,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    log: Getter,
    cubin: Getter,
    #[cfg(test)]
    ptx: Getter,
    /// This is NVRTC, and its built-in functions where they had to be loaded by hand.
    _libraries: (Library, Option<Library>),
}

impl Nvrtc {
    /// Returns the first NVRTC found of each major version.
    pub fn installed() -> impl Iterator<Item = &'static Nvrtc> {
        MAJORS.into_iter().filter_map(Self::find)
    }

    fn find(major: i32) -> Option<&'static Nvrtc> {
        static FOUND: [OnceLock<Option<Nvrtc>>; MAJORS.len()] = [const { OnceLock::new() }; MAJORS.len()];
        let found = &FOUND[MAJORS.iter().position(|&known| known == major)?];
        found.get_or_init(|| folders().iter().find_map(|folder| Self::load(folder, major).ok())).as_ref()
    }

    /// Returns the newest NVRTC that suits a driver of this major version, with the architecture to ask of
    /// it.
    pub fn choose(driver: i32, capability: i32) -> Result<(&'static Nvrtc, i32), BackendError> {
        let mut accepted = MAJORS.into_iter().filter(|&major| major <= driver).filter_map(Self::find);
        accepted.find_map(|nvrtc| Some((nvrtc, nvrtc.architecture_for(capability)?))).ok_or_else(|| {
            let found =
                Self::installed().map(|Nvrtc { version: (major, minor), .. }| format!("{major}.{minor}"));
            let problem = match &found.collect::<Vec<_>>()[..] {
                [] => "NVRTC, NVIDIA's kernel compiler, was not found".to_owned(),
                found => format!(
                    "NVRTC {} cannot compile for an sm_{capability} card under a CUDA {driver} driver",
                    found.join(" and ")
                ),
            };
            // NVRTC 13 dropped the cards before Turing.
            let package =
                if driver >= 13 && capability >= 75 { "nvidia-cuda-nvrtc" } else { "nvidia-cuda-nvrtc-cu12" };
            BackendError::Unavailable(format!(
                "{problem}; run `pip install {package}` and, unless you use Evolute's Python package, set \
                 EVOLUTE_NVRTC to the folder that holds the library; or use the card through the device `opencl`"
            ))
        })
    }

    /// A cubin runs on cards of its own major architecture, from its minor one up.
    fn architecture_for(&self, capability: i32) -> Option<i32> {
        self.architectures
            .iter()
            .copied()
            .filter(|&known| known / 10 == capability / 10 && known <= capability)
            .max()
    }

    fn load(folder: &Path, major: i32) -> Result<Self, libloading::Error> {
        let name =
            if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") };
        // SAFETY: NVRTC is sound to load. Each function has the type that `nvrtc.h` gives it, and is kept
        // no longer than its library. The list of architectures has the length that NVRTC asks for.
        unsafe {
            let library = Library::new(folder.join(name))?;
            let pair = |name: &str| -> Result<Getter, libloading::Error> {
                Ok(Getter { size: *library.get(format!("{name}Size"))?, bytes: *library.get(name)? })
            };
            let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status =
                *library.get("nvrtcVersion")?;
            let count: unsafe extern "C" fn(*mut c_int) -> Status =
                *library.get("nvrtcGetNumSupportedArchs")?;
            let list: unsafe extern "C" fn(*mut c_int) -> Status = *library.get("nvrtcGetSupportedArchs")?;
            let (mut major, mut minor, mut length) = (0, 0, 0);
            version(&raw mut major, &raw mut minor);
            count(&raw mut length);
            let mut architectures = vec![0; length as usize];
            if length > 0 {
                list(architectures.as_mut_ptr());
            }
            // NVRTC opens this by its bare name, which finds it off the library path only if it is loaded.
            let builtins = if cfg!(windows) {
                format!("nvrtc-builtins64_{major}{minor}.dll")
            } else {
                format!("libnvrtc-builtins.so.{major}.{minor}")
            };
            Ok(Self {
                version: (major, minor),
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: pair("nvrtcGetProgramLog")?,
                cubin: pair("nvrtcGetCUBIN")?,
                #[cfg(test)]
                ptx: pair("nvrtcGetPTX")?,
                _libraries: (library, Library::new(folder.join(builtins)).ok()),
            })
        }
    }

    pub fn compile(
        &self,
        source: &str,
        architecture: i32,
        extra: &[&str],
    ) -> Result<Compiled<'_>, BackendError> {
        let text = |text: &str| CString::new(text).expect("kernel source and options hold no zero byte");
        let target = format!("--gpu-architecture=sm_{architecture}");
        let options: Vec<CString> =
            OPTIONS.iter().chain(extra).chain([&&*target]).map(|option| text(option)).collect();
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let source = text(source);
        let mut handle = ptr::null_mut();
        // SAFETY: the strings end in zero and outlive the call, and with no headers both lists may be null.
        self.check(unsafe {
            (self.create)(
                &raw mut handle,
                source.as_ptr(),
                c"evolute.cu".as_ptr(),
                0,
                ptr::null(),
                ptr::null(),
            )
        })?;
        let program = Compiled { nvrtc: self, handle };
        // SAFETY: the program is live, and `pointers` holds that many strings, which `options` keeps alive.
        let status = unsafe { (self.compile)(handle, pointers.len() as c_int, pointers.as_ptr()) };
        match self.check(status) {
            Ok(()) => Ok(program),
            Err(error) => Err(BackendError::Failed(format!("{error}: {}", program.log()?))),
        }
    }

    fn check(&self, status: Status) -> Result<(), BackendError> {
        let (major, minor) = self.version;
        match status {
            0 => Ok(()),
            _ => Err(BackendError::Failed(format!("NVRTC {major}.{minor} failed with status {status}"))),
        }
    }
}

/// Returns where to look, in order. The empty path stands for the system's library path.
fn folders() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = cfg!(unix).then(|| PathBuf::from("/usr/local/cuda"));
    let toolkits = [variable("CUDA_HOME"), variable("CUDA_PATH"), usual].into_iter().flatten();
    let inside = if cfg!(windows) { ["bin/x64", "bin"] } else { ["lib64", "lib"] };
    let in_toolkits = toolkits.flat_map(|toolkit| inside.map(|folder| toolkit.join(folder)));
    let named = variable("EVOLUTE_NVRTC").map_or_else(Vec::new, |list| env::split_paths(&list).collect());
    named.into_iter().chain([PathBuf::new()]).chain(in_toolkits).collect()
}

/// `Compiled` is a program that NVRTC holds.
pub(super) struct Compiled<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl Compiled<'_> {
    pub fn cubin(&self) -> Result<Vec<u8>, BackendError> {
        self.get(self.nvrtc.cubin)
    }

    pub fn log(&self) -> Result<String, BackendError> {
        self.text(self.nvrtc.log)
    }

    #[cfg(test)]
    pub fn ptx(&self) -> Result<String, BackendError> {
        self.text(self.nvrtc.ptx)
    }

    fn text(&self, getter: Getter) -> Result<String, BackendError> {
        Ok(String::from_utf8_lossy(&self.get(getter)?).trim_end_matches(['\0', '\n']).to_owned())
    }

    fn get(&self, getter: Getter) -> Result<Vec<u8>, BackendError> {
        let mut size = 0;
        // SAFETY: the program is live, and the pointer is valid for the call.
        self.nvrtc.check(unsafe { (getter.size)(self.handle, &raw mut size) })?;
        let mut bytes = vec![0u8; size];
        // SAFETY: the buffer has the size that NVRTC asked for.
        self.nvrtc.check(unsafe { (getter.bytes)(self.handle, bytes.as_mut_ptr().cast()) })?;
        Ok(bytes)
    }
}

impl Drop for Compiled<'_> {
    fn drop(&mut self) {
        // SAFETY: this owns the program, and nothing uses it afterwards.
        unsafe { (self.nvrtc.destroy)(&raw mut self.handle) };
    }
}
