/* Stands in for NVIDIA's driver library. Each call goes on to fake_library.py, with its arguments as
 * words. Where NVIDIA's header is at hand it is included, so the compiler checks every signature. */
#include <stddef.h>
#include <stdint.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#else
typedef int CUresult, CUjit_option, CUlibraryOption, CUfunction_attribute;
typedef void *CUlibrary, *CUkernel, *CUfunction, *CUstream;
typedef unsigned long long CUdeviceptr;
#endif

int (*answer)(const char *name, const uint64_t *words);

#define W(x) (uint64_t)(x)
#define ASK(...) { return (CUresult)answer(__func__, (const uint64_t[]){__VA_ARGS__}); }

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit, void **jit_values,
                           unsigned jit_count, CUlibraryOption *options, void **values, unsigned count)
    ASK(W(library), W(code), W(jit) | W(jit_values) | jit_count | W(options) | W(values) | count)
CUresult cuLibraryUnload(CUlibrary library) ASK(W(library))
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
    ASK(W(kernel), W(library), W(name))
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) ASK(W(function), W(kernel))
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
    ASK(W(function), W(attribute), W(value))
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                        unsigned y, unsigned z, unsigned shared, CUstream stream, void **arguments, void **extra)
    ASK(W(function), grid_x, grid_y, grid_z, x, y, z, shared, W(stream), W(arguments), W(extra))
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
    ASK(to, W(from), size, W(stream))
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
    ASK(W(to), from, size, W(stream))
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
    ASK(to, from, size, W(stream))
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream)
    ASK(to, byte, size, W(stream))
CUresult cuStreamSynchronize(CUstream stream) ASK(W(stream))
