"""The attributes that saved models carry beside those that say what an op computes."""

import re
from typing import Any

#: Whatever their value. A definition to which one matters has a parameter of that name.
_IRRELEVANT = re.compile(
    # Bookkeeping.
    r"op_(role|role_var|namescope|callstack|device)|struct_name|name"
    # The choice of a kernel or a device.
    r"|use_(mkldnn|onednn|cudnn|quantizer|addto)|(mkldnn|onednn)_data_type|force_cpu|place_type"
    r"|exhaustive_search|workspace_size_MB|im2col_step"
    # Training.
    r"|is_test|(dropout_)?(fix_)?seed|moving_rate|is_sparse|grad_inplace"
    r"|entry|entry_config|epmap|height_sections|slot|table_class|table_names|trainer_id"
    # The ranges that calibration has noted.
    r"|with_quant_attr|skip_quant|out_threshold|\w+\d_threshold"
)
#: With another value, a kernel may do more than the op's formula says.
_NEUTRAL: dict[str, Any] = {
    **dict.fromkeys(
        ["fuse_relu", "fuse_with_relu", "fuse_relu_before_depthwise_conv", "fuse_residual_connection"], False
    ),
    **dict.fromkeys(["force_fp32_output", "is_distributed", "remote_prefetch"], False),
    **dict.fromkeys(["fuse_activation", "x_data_format", "y_data_format"], ""),
    **dict.fromkeys(["fuse_alpha", "fuse_beta"], 0),
    **dict.fromkeys(["Scale_in", "Scale_in_eltwise", "Scale_x", "Scale_y", "Scale_out", "scale_x", "scale_out"], 1),
    "Scale_weights": [1],
    "scale_y": [1],
    "data_format": "AnyLayout",
    "head_number": 1,
    "none_axes": [],
    **{f"fused_{what}_{slot}": [] for what in ("reshape", "transpose") for slot in ("X", "Y", "Out")},
}


def changes_nothing(name: str, value: Any) -> bool:
    return bool(_IRRELEVANT.fullmatch(name)) or (name in _NEUTRAL and value == _NEUTRAL[name])
