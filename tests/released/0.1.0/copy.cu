__global__ void copy(float* a) { a[threadIdx.x] = a[0]; }
