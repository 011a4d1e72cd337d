// Hides the differences between CUDA C++ and OpenCL C 1.2. The other files are in the C they share.

#ifdef __CUDACC__

typedef unsigned int uint;
#define KERNEL extern "C" __global__ void __launch_bounds__(MAX_THREADS, RESIDENT_GROUPS)
#define INLINE static __device__ __forceinline__
#define OUTLINED static __device__ __noinline__
#define RESTRICT __restrict__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__
#define BARRIER() __syncthreads()
#define THREAD threadIdx.x
#define THREADS blockDim.x
#define GROUP_X blockIdx.x
#define GROUP_Y blockIdx.y
#define GROUPS_Y gridDim.y
#define FLOAT_FROM_BITS(bits) __uint_as_float(bits)
// Stops the compiler from working a pointer out afresh at each use, to save two registers.
#define KEEP_POINTER(pointer) do { asm("" : "+l"(pointer)); __builtin_assume(__isGlobal(pointer)); } while (0)

#else

// NVRTC is told the same by an option.
#pragma OPENCL FP_CONTRACT OFF
#define KERNEL __kernel void
#define INLINE static inline __attribute__((always_inline))
#define OUTLINED static __attribute__((noinline))
#define RESTRICT restrict
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((uint)get_local_id(0))
#define THREADS ((uint)get_local_size(0))
#define GROUP_X ((uint)get_group_id(0))
#define GROUP_Y ((uint)get_group_id(1))
#define GROUPS_Y ((uint)get_num_groups(1))
#define FLOAT_FROM_BITS(bits) as_float(bits)
#define KEEP_POINTER(pointer)

#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define UNROLLED _Pragma("unroll")
