// The types of a float64 kernel. A constant follows an instruction's index, low half first.

#ifdef __CUDACC__
#define REAL_FROM_WORDS(low, high) __hiloint2double((int)(high), (int)(low))
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL_FROM_WORDS(low, high) as_double((uint2)(low, high))
#endif

typedef double real;
typedef JOIN(double, PACK) pack;
typedef uint4 instruction;

#define CONSTANT_OF(instruction) REAL_FROM_WORDS((instruction).z, (instruction).w)
