/* What TVM's CUDA back end calls, with no GPU behind it. It notes each module and each launch. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cudaGetDevice(int* device) { return *device = 0; }
int cudaMalloc(void** memory, size_t bytes) { return posix_memalign(memory, 256, bytes + 1); }
int cudaMemcpyAsync(void* to, const void* from, size_t bytes) { return !memcpy(to, from, bytes); }

int cuModuleLoadData(void** module, const char* fatbin) {
  uint64_t entries_bytes;
  memcpy(&entries_bytes, fatbin + 8, 8);
  FILE* copy = fopen("loaded.fatbin", "wb");
  fwrite(fatbin, 1, 16 + entries_bytes, copy);
  *module = copy;
  return fclose(copy);
}

int cuModuleGetFunction(const char** function, void* module, const char* name) {
  return !(*function = strdup(name));
}

int cuLaunchKernelEx(const unsigned* sizes, const char* function) {
  printf("%s %u %u %u %u %u %u\n", function, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]);
  return 0;
}
