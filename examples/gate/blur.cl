// Averages each pixel with its eight neighbours, through a tile with a border of one.
#ifndef TILE
#define TILE 16
#endif

__kernel void blur(__global const float* image, __global float* result, int width, int height) {
  __local float tile[TILE + 2][TILE + 2];
  int left = get_group_id(0) * TILE - 1, top = get_group_id(1) * TILE - 1;
  for (int y = get_local_id(1); y < TILE + 2; y += get_local_size(1))
    for (int x = get_local_id(0); x < TILE + 2; x += get_local_size(0))
      tile[y][x] = image[clamp(top + y, 0, height - 1) * width + clamp(left + x, 0, width - 1)];
  barrier(CLK_LOCAL_MEM_FENCE);

  for (int y = get_local_id(1); y < TILE && top + 1 + y < height; y += get_local_size(1))
    for (int x = get_local_id(0); x < TILE && left + 1 + x < width; x += get_local_size(0)) {
      float sum = 0.0f;
      for (int n = 0; n < 9; ++n) sum += tile[y + n / 3][x + n % 3];
      result[(top + 1 + y) * width + left + 1 + x] = sum / 9.0f;
    }
}
