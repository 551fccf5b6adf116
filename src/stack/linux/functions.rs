//! Names the functions of code that has no debug information, from ELF's symbol tables.

use std::cell::OnceCell;

use elf::abi::STT_FUNC;
use elf::endian::NativeEndian;
use elf::string_table::StringTable;
use elf::symbol::SymbolTable;

/// Symbols, and their names.
pub(super) type Table<'a> = (SymbolTable<'a, NativeEndian>, StringTable<'a>);

pub(super) struct Functions<'a> {
    tables: Vec<Table<'a>>,
    /// Made when it is first needed.
    by_address: OnceCell<Vec<Function<'a>>>,
}

struct Function<'a> {
    start: u64,
    size: u64,
    name: &'a [u8],
}

impl<'a> Functions<'a> {
    pub(super) fn new(tables: Vec<Table<'a>>) -> Self {
        Self { tables, by_address: OnceCell::new() }
    }

    pub(super) fn name_at(&self, offset: u64) -> Option<&'a [u8]> {
        let all = self.by_address.get_or_init(|| self.sorted());
        let last = all[..all.partition_point(|it| it.start <= offset)].last()?;
        (offset - last.start < last.size).then_some(last.name)
    }

    fn sorted(&self) -> Vec<Function<'a>> {
        let mut all = Vec::new();
        for (symbols, names) in &self.tables {
            for it in symbols.iter() {
                if it.st_symtype() == STT_FUNC
                    && !it.is_undefined()
                    && let Ok(name) = names.get_raw(it.st_name as usize)
                {
                    all.push(Function { start: it.st_value, size: it.st_size, name });
                }
            }
        }
        all.sort_unstable_by_key(|it| (it.start, it.size));
        all
    }
}
