__kernel void blur(__global float* image) {
    __local float tile[10000];
    tile[get_local_id(0)] = image[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    image[get_global_id(0)] = tile[get_local_id(0) ^ 1];
}
