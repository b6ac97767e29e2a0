// A custom op for the tests of --load-ops: it doubles a float32 tensor.
#include "paddle/phi/api/ext/op_meta_info.h"
#include "paddle/phi/api/include/api.h"

std::vector<paddle::Tensor> Twice(const paddle::Tensor& x) { return {paddle::experimental::add(x, x)}; }

PD_BUILD_OP(twice).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Twice));
