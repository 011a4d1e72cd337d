// The types of a float64 kernel. A constant follows an instruction's index, low half first.

#ifdef __CUDACC__
#define CONSTANT_OF(instruction) __hiloint2double((int)(instruction).w, (int)(instruction).z)
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CONSTANT_OF(instruction) as_double((instruction).zw)
#endif

typedef double real;
typedef JOIN(double, PACK) pack;
typedef uint4 instruction;
