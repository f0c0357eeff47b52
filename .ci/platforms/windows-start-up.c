/* Stands in for the part of Microsoft's C runtime that is linked into a DLL: thread-local storage and constructors. */
#include <windows.h>

#define IN_SECTION(name) __attribute__((section(name), used))
typedef void (*Constructor)(void);

/* The linker sorts sections by name, so each pair brackets what Rust puts between them. */
IN_SECTION(".CRT$XCA") Constructor const first_constructor[1] = {0};
IN_SECTION(".CRT$XCZ") Constructor const last_constructor[1] = {0};
IN_SECTION(".CRT$XLA") Constructor const first_tls_callback[1] = {0};
IN_SECTION(".CRT$XLZ") Constructor const last_tls_callback[1] = {0};
IN_SECTION(".tls") char tls_start = 0;
IN_SECTION(".tls$ZZZ") char tls_end = 0;

ULONG _tls_index;
int _fltused;
void *type_info_vftable[1];

const IMAGE_TLS_DIRECTORY _tls_used = {
  (ULONG_PTR)&tls_start,
  (ULONG_PTR)&tls_end,
  (ULONG_PTR)&_tls_index,
  (ULONG_PTR)(first_tls_callback + 1),
};

BOOL _DllMainCRTStartup(void *module, DWORD reason, void *reserved) {
  if (reason != DLL_PROCESS_ATTACH) return TRUE;
  for (Constructor const *volatile next = first_constructor; next != last_constructor; next++) {
    if (*next) (*next)();
  }
  return TRUE;
}
