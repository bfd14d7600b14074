// Call a model that `kernelcheck retune` built.
//
//     run model.so opencl input.bin output.bin 1 3 32 32
//
// The files hold raw float32, and the numbers are the input's shape. With a static archive linked
// in, define SYSTEM_LIB and give its prefix in place of model.so.

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/function.h>

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

using tvm::ffi::Function;
using tvm::ffi::Module;
using tvm::ffi::Tensor;

constexpr int kPooledAllocator = 2;

Module Load(const std::string& name) {
#ifdef SYSTEM_LIB
  return Function::GetGlobalRequired("ffi.SystemLib")(name).cast<Module>();
#else
  return Module::LoadFromFile(name);
#endif
}

Tensor Read(const char* path, const std::vector<int64_t>& shape, DLDevice device) {
  Function allocate = Function::GetGlobalRequired("runtime.TVMTensorAllocWithScope");
  DLDataType float32{kDLFloat, 32, 1};
  Tensor tensor = allocate(tvm::ffi::Shape(shape), float32, device, nullptr).cast<Tensor>();
  std::vector<char> bytes(tensor.numel() * sizeof(float));
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size())) {
    throw std::runtime_error(std::string(path) + " is missing, or too short for that shape");
  }
  void* data = bytes.data();
  Function::GetGlobalRequired("runtime.TVMTensorCopyFromBytes")(tensor, data, bytes.size());
  return tensor;
}

void Write(const char* path, const Tensor& tensor) {
  std::vector<char> bytes(tensor.numel() * sizeof(float));
  void* data = bytes.data();
  Function::GetGlobalRequired("runtime.TVMTensorCopyToBytes")(tensor, data, bytes.size());
  std::ofstream(path, std::ios::binary).write(bytes.data(), bytes.size());
}

int main(int argc, char** argv) try {
  if (argc < 6) throw std::runtime_error("usage: run MODEL opencl|cuda INPUT OUTPUT SIZE...");
  DLDevice device{std::string(argv[2]) == "cuda" ? kDLCUDA : kDLOpenCL, 0};
  std::vector<int64_t> shape;
  for (int i = 5; i < argc; ++i) shape.push_back(std::stoll(argv[i]));

  Module library = Load(argv[1]);
  Module machine = library->GetFunction("vm_load_executable").value()().cast<Module>();
  // The GPU, and then the CPU, which works out open sizes.
  machine->GetFunction("vm_initialization").value()(
      int{device.device_type}, device.device_id, kPooledAllocator, int{kDLCPU}, 0, kPooledAllocator);

  Tensor input = Read(argv[3], shape, device);
  Write(argv[4], machine->GetFunction("main").value()(input).cast<Tensor>());
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
