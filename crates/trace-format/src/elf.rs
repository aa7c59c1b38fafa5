//! A program or library that a recording refers to: its build id, its symbols and its DWARF.

use std::ffi::CStr;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use elf::note::Note;
use elf::{ElfBytes, abi, endian::NativeEndian};

use crate::ObjectFile;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

pub type DwarfReader = gimli::EndianSlice<'static, gimli::NativeEndian>;

/// The file stays mapped until the process ends.
pub struct ElfFile {
    elf: ElfBytes<'static, NativeEndian>,
}

pub struct Symbol {
    pub name: &'static str,
    pub address: u64,
    pub bytes: u64,
}

impl ElfFile {
    /// `None` unless the path holds a readable ELF file.
    pub fn open(path: &Path) -> Option<Self> {
        let file = crate::packed::open(path)?;
        let length = file.metadata().ok()?.len() as usize;
        // SAFETY: a new read-only mapping of a whole file, which is never unmapped.
        let bytes = unsafe {
            let at = libc::mmap(
                std::ptr::null_mut(),
                length,
                libc::PROT_READ,
                libc::MAP_PRIVATE,
                file.as_raw_fd(),
                0,
            );
            (at != libc::MAP_FAILED).then(|| std::slice::from_raw_parts(at.cast::<u8>(), length))?
        };
        Some(Self {
            elf: ElfBytes::minimal_parse(bytes).ok()?,
        })
    }

    /// The file that has its symbols and DWARF: a separate one where gdb would find it, or else itself.
    pub fn with_debug_info(self, path: &Path) -> Self {
        let by_id = self
            .build_id()
            .and_then(<[u8]>::split_first)
            .map(|(first, rest)| {
                let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
                Path::new(DEBUG_FOLDER).join(format!(".build-id/{first:02x}/{rest}.debug"))
            });
        let link = self
            .section(".gnu_debuglink")
            .and_then(|link| CStr::from_bytes_until_nul(link).ok()?.to_str().ok());
        let by_link = link
            .zip(path.parent())
            .into_iter()
            .flat_map(|(name, folder)| {
                let mirrored = format!("{DEBUG_FOLDER}{}", folder.display());
                [folder.into(), folder.join(".debug"), mirrored.into()]
                    .map(|folder: PathBuf| folder.join(name))
            });
        let mut candidates = by_id
            .into_iter()
            .chain(by_link)
            .filter_map(|path| Self::open(&path));
        candidates
            .find(|other| other.build_id() == self.build_id())
            .unwrap_or(self)
    }

    /// `None` also if the file is no longer the one that was recorded.
    pub fn open_recorded(object: &ObjectFile) -> Option<Self> {
        Self::open(object.path.as_ref())
            .filter(|file| file.build_id() == object.build_id.as_deref())
    }

    pub fn build_id(&self) -> Option<&'static [u8]> {
        let header = self
            .elf
            .section_header_by_name(".note.gnu.build-id")
            .ok()??;
        let mut notes = self.elf.section_data_as_notes(&header).ok()?;
        notes.find_map(|note| match note {
            Note::GnuBuildId(id) => Some(id.0),
            _ => None,
        })
    }

    pub fn section(&self, name: &str) -> Option<&'static [u8]> {
        let header = self.elf.section_header_by_name(name).ok()??;
        match self.elf.section_data(&header).ok()? {
            (bytes, None) => Some(bytes),
            (bytes, Some(_)) => Some(
                miniz_oxide::inflate::decompress_to_vec_zlib(bytes)
                    .ok()?
                    .leak(),
            ),
        }
    }

    /// Empty for a file built without `-g`.
    pub fn dwarf(&self) -> gimli::Dwarf<DwarfReader> {
        let Ok(dwarf) = gimli::Dwarf::load(|id| {
            let bytes = self.section(id.name()).unwrap_or_default();
            Ok::<_, std::convert::Infallible>(DwarfReader::new(
                bytes,
                gimli::NativeEndian::default(),
            ))
        });
        dwarf
    }

    /// Its static variables, in order of address.
    pub fn variables(&self) -> Vec<Symbol> {
        self.symbols(abi::STT_OBJECT)
    }

    pub fn functions(&self) -> Vec<Symbol> {
        self.symbols(abi::STT_FUNC)
    }

    fn symbols(&self, kind: u8) -> Vec<Symbol> {
        let table = self.elf.symbol_table().ok().flatten();
        let Some((symbols, names)) =
            table.or_else(|| self.elf.dynamic_symbol_table().ok().flatten())
        else {
            return Vec::new();
        };
        let mut found: Vec<Symbol> = symbols
            .iter()
            .filter(|symbol| symbol.st_symtype() == kind && symbol.st_size > 0)
            .map(|symbol| Symbol {
                name: names.get(symbol.st_name as usize).unwrap_or_default(),
                address: symbol.st_value,
                bytes: symbol.st_size,
            })
            .collect();
        found.sort_unstable_by_key(|symbol| (symbol.address, symbol.bytes));
        found
    }

    /// The addresses of the slots in which the loader puts the addresses of symbols from other files.
    /// `is_chosen` is given each one's name, and whether the reference is weak.
    pub fn slots_of(&self, is_chosen: &dyn Fn(&str, bool) -> bool) -> Option<Vec<u64>> {
        let chosen = self.dynamic_symbols(&|name, symbol| {
            symbol.is_undefined() && is_chosen(name, symbol.st_bind() == abi::STB_WEAK)
        })?;
        let relocations = (self.elf.section_headers()?.iter())
            .filter(|_| !chosen.is_empty())
            .filter_map(|header| self.elf.section_data_as_relas(&header).ok())
            .flatten();
        let slots =
            relocations.filter(|relocation| chosen.binary_search(&relocation.r_sym.into()).is_ok());
        Some(slots.map(|relocation| relocation.r_offset).collect())
    }

    /// The addresses of the words from which the loader reads the values of the chosen symbols.
    pub fn values_of(&self, is_chosen: &dyn Fn(&str) -> bool) -> Option<Vec<u64>> {
        let table = self.elf.section_header_by_name(".dynsym").ok()??;
        let value = std::mem::offset_of!(libc::Elf64_Sym, st_value) as u64;
        let chosen = self
            .dynamic_symbols(&|name, _| is_chosen(name))?
            .into_iter();
        Some(
            chosen
                .map(|index| table.sh_addr + index * table.sh_entsize + value)
                .collect(),
        )
    }

    /// The indices of the chosen ones, in order.
    fn dynamic_symbols(
        &self,
        is_chosen: &dyn Fn(&str, &elf::symbol::Symbol) -> bool,
    ) -> Option<Vec<u64>> {
        let (symbols, names) = self.elf.dynamic_symbol_table().ok()??;
        let chosen = (0..).zip(symbols.iter()).filter(|(_, symbol)| {
            names
                .get(symbol.st_name as usize)
                .is_ok_and(|name| is_chosen(name, symbol))
        });
        Some(chosen.map(|(index, _)| index).collect())
    }

    pub fn needed_libraries(&self) -> Vec<&'static str> {
        let (Ok(Some(entries)), Ok(Some((_, names)))) =
            (self.elf.dynamic(), self.elf.dynamic_symbol_table())
        else {
            return Vec::new();
        };
        let needed = entries.iter().filter(|entry| entry.d_tag == abi::DT_NEEDED);
        needed
            .filter_map(|entry| names.get(entry.d_val() as usize).ok())
            .collect()
    }
}
