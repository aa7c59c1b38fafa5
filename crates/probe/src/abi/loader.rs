//! What the dynamic loader knows: the programs and libraries in this process, and their symbols.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use trace_format::elf::ElfFile;

use super::readable::Readable;

/// The address of a function or global, or 0.
pub(super) fn symbol(library: *mut c_void, name: &CStr) -> usize {
    // SAFETY: `library` is a pseudo-handle or came from dlopen, and the name is terminated.
    unsafe { libc::dlsym(library, name.as_ptr()) as usize }
}

/// The definition that the program would have had without the probe, or 0.
pub fn next_symbol(name: &CStr) -> usize {
    symbol(libc::RTLD_NEXT, name)
}

#[derive(Default)]
pub struct Loaded {
    /// Empty for the main program.
    pub path: String,
    /// What the loader added to the addresses in the file.
    pub bias: usize,
    pub segments: Vec<Readable>,
}

/// Calls `visit` for each object, until it returns false.
fn each_object(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader's own description of one object; `data` is `visit`.
        c_int::from(unsafe {
            !(*data.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>())(&*info)
        })
    }
    // SAFETY: `visit` outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// The main program comes first.
pub fn loaded() -> Vec<Loaded> {
    let mut objects = Vec::new();
    each_object(&mut |info| {
        let bias = info.dlpi_addr as usize;
        // SAFETY: the loader's own name and headers. It keeps the segments mapped while the object is loaded.
        unsafe {
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let readable = (headers.iter()).filter(|header| {
                header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_R != 0
            });
            let segments = readable.map(|header| {
                let start = bias.wrapping_add(header.p_vaddr as usize);
                Readable::new(start..start + header.p_memsz as usize)
            });
            let (name, segments) = (CStr::from_ptr(info.dlpi_name), segments.collect());
            objects.push(Loaded {
                path: name.to_string_lossy().into_owned(),
                bias,
                segments,
            });
        }
        true
    });
    objects
}

/// Changes whenever a library is loaded or unloaded.
pub fn generation() -> u64 {
    let mut generation = 0;
    each_object(&mut |info| {
        generation = info.dlpi_adds + info.dlpi_subs;
        false
    });
    generation
}

impl Loaded {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// A path by which it can be opened.
    pub fn file(&self) -> &str {
        if self.path.is_empty() {
            "/proc/self/exe"
        } else {
            &self.path
        }
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.contains(address))
    }

    /// Makes this object call `replacement` wherever it would call `function`.
    ///
    /// # Safety
    /// The two must have the same signature.
    pub(super) unsafe fn redirect(&self, function: &str, replacement: usize) -> Option<()> {
        let file = ElfFile::open(self.file().as_ref())?;
        let slots = file.slots_of(&|name, _| name == function)?;
        (!slots.is_empty()).then_some(())?;
        // SAFETY: the caller vouches for the replacement.
        slots
            .into_iter()
            .try_for_each(|slot| unsafe { self.overwrite(slot, replacement) })
    }

    /// Clears this object's weak references to the chosen symbols. If it is the probe, hides them from the loader too.
    ///
    /// # Safety
    /// Nothing may rely on the symbols' being there.
    pub(super) unsafe fn withdraw(&self, is_chosen: &dyn Fn(&str) -> bool) -> Option<()> {
        let file = ElfFile::open(self.file().as_ref())?;
        let words = match self.contains(loaded as *const () as usize) {
            // The loader passes over a symbol whose value is 0.
            true => file.values_of(is_chosen)?,
            false => file.slots_of(&|name, is_weak| is_weak && is_chosen(name))?,
        };
        // SAFETY: the caller vouches for the symbols.
        words
            .into_iter()
            .try_for_each(|word| unsafe { self.overwrite(word, 0) })
    }

    /// # Safety
    /// `address`, as the object's file has it, must be an aligned word that may take this value, in a page with no code.
    unsafe fn overwrite(&self, address: u64, value: usize) -> Option<()> {
        let at = Some(self.bias + address as usize).filter(|&at| self.contains(at))?;
        // SAFETY: the caller vouches for the word, which the loader may have made read-only.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let access = libc::PROT_READ | libc::PROT_WRITE;
            (libc::mprotect((at & !(page - 1)) as *mut c_void, page, access) == 0)
                .then(|| AtomicUsize::from_ptr(at as *mut usize).store(value, Relaxed))
        }
    }
}
