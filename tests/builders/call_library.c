/* Load a library with every symbol bound, and call its function `conv` with too few arguments. */
#include <dlfcn.h>
#include <stdio.h>

void TVMFFIErrorSetRaisedFromCStrParts(const char* kind) { puts(kind); }

int main(int count, char** words) {
  void* library = dlopen(words[1], RTLD_NOW);
  if (!library) return puts(dlerror());
  int (*conv)(void*, void*, int, void*) = dlsym(library, "__tvm_ffi_conv");
  return conv(0, 0, 0, 0) != -1;
}
