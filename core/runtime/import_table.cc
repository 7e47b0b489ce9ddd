// Redirects the functions that a loaded 64-bit ELF library imports, by overwriting entries of its
// global offset table (GOT), which are found through its relocation tables.
#include "core/runtime/import_table.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"

namespace sparsewire {
namespace {

class LoadedLibrary {
 public:
  explicit LoadedLibrary(const link_map& map) : map_(map) {}

  // Returns the value of an entry of the dynamic section, or 0 if there is none.
  uintptr_t GetDynamicValue(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = map_.l_ld; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // Returns the table that a dynamic entry points to. glibc has already added the load address to
  // the entry on x86-64, but not on RISC-V, where it treats the dynamic section as read-only.
  template <typename T>
  const T* GetTable(Elf64_Sxword tag) const {
    const uintptr_t address = GetDynamicValue(tag);
    return reinterpret_cast<const T*>(address < map_.l_addr ? map_.l_addr + address : address);
  }

  // Stores `function` in the GOT entry at `offset` from the load address.
  absl::Status WriteEntry(uintptr_t offset, void* function) const {
    const auto page_bytes = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    void* const page = reinterpret_cast<void*>((map_.l_addr + offset) / page_bytes * page_bytes);
    // The loader has write-protected the RELRO segment, except for a partial last page.
    const Elf64_Phdr relro = FindRelroSegment();
    const uintptr_t protected_end = (relro.p_vaddr + relro.p_memsz) / page_bytes * page_bytes;
    const bool is_protected = relro.p_vaddr <= offset && offset < protected_end;
    if (is_protected) RETURN_IF_ERROR(ProtectPage(page, page_bytes, PROT_READ | PROT_WRITE));
    std::atomic_ref(*reinterpret_cast<void**>(map_.l_addr + offset)).store(function);
    return is_protected ? ProtectPage(page, page_bytes, PROT_READ) : absl::OkStatus();
  }

 private:
  // Returns an empty segment if there is none. The ELF header of a shared library is mapped at its
  // load address.
  Elf64_Phdr FindRelroSegment() const {
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(map_.l_addr);
    const std::span segments(reinterpret_cast<const Elf64_Phdr*>(map_.l_addr + header.e_phoff),
                             header.e_phnum);
    const auto relro = std::ranges::find(segments, Elf64_Word{PT_GNU_RELRO}, &Elf64_Phdr::p_type);
    return relro != segments.end() ? *relro : Elf64_Phdr{};
  }

  absl::Status ProtectPage(void* page, size_t page_bytes, int protection) const {
    if (mprotect(page, page_bytes, protection) == 0) return absl::OkStatus();
    return absl::ErrnoToStatus(errno, absl::StrCat("mprotect failed on the GOT of ", map_.l_name));
  }

  const link_map& map_;
};

}  // namespace

absl::Status RedirectImports(const char* exported_symbol,
                             std::span<const ImportRedirect> redirects) {
  Dl_info info;
  void* map = nullptr;
  if (dladdr1(dlsym(RTLD_DEFAULT, exported_symbol), &info, &map, RTLD_DL_LINKMAP) == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("no loaded shared library defines ", exported_symbol));
  }
  const LoadedLibrary library(*static_cast<const link_map*>(map));
  const auto* const symbols = library.GetTable<Elf64_Sym>(DT_SYMTAB);
  const auto* const names = library.GetTable<char>(DT_STRTAB);
  // Calls through the PLT are in the first table, and those compiled with -fno-plt in the second.
  for (const auto& [table_tag, size_tag] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    const std::span relocations(library.GetTable<Elf64_Rela>(table_tag),
                                library.GetDynamicValue(size_tag) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : relocations) {
      const std::string_view name = names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
      const auto redirect = std::ranges::find(redirects, name, &ImportRedirect::symbol);
      if (redirect == redirects.end()) continue;
      RETURN_IF_ERROR(library.WriteEntry(relocation.r_offset, redirect->replacement));
    }
  }
  return absl::OkStatus();
}

}  // namespace sparsewire
