// Hides the differences between CUDA C++ and OpenCL C 1.2. The other files are in the C they share.

#ifdef __CUDACC__

typedef unsigned int uint;
#define KERNEL extern "C" __global__ void __launch_bounds__(MAX_THREADS, RESIDENT_GROUPS)
#define INLINE MAYBE_UNUSED static __device__ __forceinline__
#define OUTLINED MAYBE_UNUSED static __device__ __noinline__
#define MAYBE_UNUSED [[maybe_unused]]
#define RESTRICT __restrict__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__
// Local memory whose size is given at the launch: one macro ends the parameters, and one starts the body.
#define SIZED_LOCAL_PARAMETER(name)
#define SIZED_LOCAL_ARRAY(name) extern __shared__ pack name[]
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()
#define THREAD threadIdx.x
#define THREADS blockDim.x
#define GROUP_X blockIdx.x
#define GROUP_Y blockIdx.y
#define GROUPS_X gridDim.x
#define GROUPS_Y gridDim.y
#define FLOAT_FROM_BITS(bits) __uint_as_float(bits)
#define BITS_OF_FLOAT(x) __float_as_uint(x)
#define LEADING_ZEROS(word) __clz(word)
#define ATOMIC_INCREMENT(counter) atomicAdd(counter, 1u)
// Stops the compiler from working a pointer out afresh at each use, to save two registers.
#define KEEP_POINTER(pointer) do { asm("" : "+l"(pointer)); __builtin_assume(__isGlobal(pointer)); } while (0)

#else

// NVRTC is told the same by an option.
#pragma OPENCL FP_CONTRACT OFF
#define KERNEL __kernel void
#define INLINE static inline __attribute__((always_inline))
#define OUTLINED static __attribute__((noinline))
#define MAYBE_UNUSED
#define RESTRICT restrict
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local
#define SIZED_LOCAL_PARAMETER(name) , __local pack *name
#define SIZED_LOCAL_ARRAY(name)
#if MAX_THREADS > 1
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
#define BARRIER()
#define GLOBAL_BARRIER()
#endif
#define THREAD (MAX_THREADS > 1 ? (uint)get_local_id(0) : 0u)
#define THREADS (MAX_THREADS > 1 ? (uint)get_local_size(0) : 1u)
#define GROUP_X ((uint)get_group_id(0))
#define GROUP_Y ((uint)get_group_id(1))
#define GROUPS_X ((uint)get_num_groups(0))
#define GROUPS_Y ((uint)get_num_groups(1))
#define FLOAT_FROM_BITS(bits) as_float(bits)
#define BITS_OF_FLOAT(x) as_uint(x)
#define LEADING_ZEROS(word) clz(word)
#define ATOMIC_INCREMENT(counter) atomic_inc(counter)
#define KEEP_POINTER(pointer)

#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define UNROLLED _Pragma("unroll")
// For a short or cold loop. Compilers unroll those too, and then take several times as long.
#define ROLLED _Pragma("unroll 1")
