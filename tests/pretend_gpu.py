"""A GPU for machines that have none. Its tensors stay in main memory, but it enforces torch's rules for devices.

Inside `with PretendGpu():`, the device "mps" exists. Moving a tensor copies it, an operation refuses tensors from two
devices, NumPy cannot read the device's memory, and (as on that device) there is no float64.
"""

from weakref import WeakSet

import torch
from torch.overrides import TorchFunctionMode

DEVICE = torch.device("mps", 0)
_TRANSFERS = {torch.Tensor.copy_, torch.Tensor.data.__set__, torch._has_compatible_shallow_copy_type}
_INDEXING = {torch.Tensor.__getitem__, torch.Tensor.__setitem__}
_HOST_ONLY = {torch.Tensor.numpy, torch.Tensor.__array__}
_PLAIN = {torch.device, torch._C._nn._parse_to}  # they name a device, and make no tensor


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self._memory = WeakSet()  # the storages that are on the device, so that a view is where its base is
        self.operations = 0  # that ran on the device

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        tensors = _tensors_in([*arguments, *keywords.values()])
        on_device = any(map(self._holds, tensors))
        if function in _PLAIN:
            return function(*arguments, **keywords)
        if on_device and function == torch.Tensor.device.__get__:
            return DEVICE
        if on_device and function == torch.Tensor.is_cpu.__get__:
            return False
        if on_device and function in _HOST_ONLY:
            if not keywords.get("force"):
                raise TypeError(f"can't convert {DEVICE} device type tensor to numpy. Use Tensor.cpu() first")
            return function(*arguments, **keywords).copy()
        if (target := self._target(function, arguments, keywords)) is not None:
            arguments = ["cpu" if isinstance(each, str | torch.device) else each for each in arguments]
            keywords |= {"device": "cpu"} if "device" in keywords else {}
            return self._moved(function(*arguments, **keywords), target, tensors)
        if on_device:
            self._require_one_device(function, arguments, keywords, tensors)
        result = function(*arguments, **keywords)
        if on_device and function not in _TRANSFERS:
            self.operations += 1
            for tensor in _tensors_in(result):
                if not any(tensor is given for given in tensors):
                    self._place(tensor)
        return result

    def _holds(self, tensor):
        return tensor.untyped_storage() in self._memory

    def _place(self, tensor):
        if tensor.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        self._memory.add(tensor.untyped_storage())

    def _target(self, function, arguments, keywords):
        """Whether the call asks for its result on the device, on the CPU (False), or does not say (None)."""
        named = [keywords.get("device")]
        if function is torch.Tensor.cpu:
            return False
        if function in (torch.Tensor.to, torch.Tensor.type_as):
            named += arguments[1:2]
        for each in named:
            if _tensors_in(each):
                return self._holds(each)
            if isinstance(each, str | torch.device):
                return torch.device(each).type == DEVICE.type
        return None

    def _moved(self, result, to_device, given):
        if not _tensors_in(result) or self._holds(result) == to_device:
            return result
        moved = result.clone() if given else result  # or else it was made there
        if to_device:
            self._place(moved)
        return moved

    def _require_one_device(self, function, arguments, keywords, tensors):
        if function in _TRANSFERS or (function in _INDEXING and self._holds(arguments[0])):
            return
        if function is torch.Tensor.__setitem__ and not any(map(self._holds, _tensors_in(arguments[1]))):
            return  # assigning to a slice copies
        strays = [each for each in tensors if each.dim() and each.numel() and not self._holds(each)]  # scalars may mix
        if strays or keywords.get("generator") is not None:
            raise RuntimeError(f"Expected all tensors to be on the same device, but {function} found {DEVICE} and cpu")


def _tensors_in(nested):
    """Real ones only: those of torch's tracers have no memory."""
    if isinstance(nested, list | tuple):
        return [tensor for each in nested for tensor in _tensors_in(each)]
    return [nested] if type(nested) in (torch.Tensor, torch.nn.Parameter) else []
