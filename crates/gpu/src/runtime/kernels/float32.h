// The types of a float32 kernel. A constant takes the place of an instruction's index.

typedef float real;
typedef JOIN(float, PACK) pack;
typedef uint2 instruction;

#define CONSTANT_OF(instruction) FLOAT_FROM_BITS((instruction).y)
