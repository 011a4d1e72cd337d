//! Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop with the best so far.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Returns the flag that a signal sets. Until the first call a signal ends the process, which has nothing to
/// lose while it reads. A Ctrl-C after any of these signals ends it too.
///
/// Call this before a device is opened. The LLVM inside an OpenCL driver installs handlers that pass a signal
/// on to the handler that they found, and the default one would end the process.
pub fn interrupt() -> Arc<AtomicBool> {
    static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let interrupt = Arc::default();
        if let Err(error) = catch(&interrupt) {
            crate::output::tell("note", &format!("Ctrl-C will lose the search: {error}"));
        }
        interrupt
    });
    INTERRUPT.clone()
}

fn catch(interrupt: &Arc<AtomicBool>) -> io::Result<()> {
    flag::register_conditional_shutdown(SIGINT, 130, interrupt.clone())?;
    flag::register(SIGINT, interrupt.clone())?;
    // SIGTERM often comes twice, to the process and to its group, so a second is no more urgent.
    flag::register(SIGTERM, interrupt.clone())?;
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGXFSZ};
        // Under `nohup` the run is meant to outlive its terminal.
        if !is_ignored(SIGHUP) {
            flag::register(SIGHUP, interrupt.clone())?;
        }
        // Past a limit on the size of files, a write then fails as on a full disk, and the run is not killed.
        flag::register(SIGXFSZ, Arc::default())?;
    }
    Ok(())
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the present one.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_IGN
    }
}
