"""Training. The trainers take prepared tensors, and need only torch, torchvision, numpy and safetensors."""
