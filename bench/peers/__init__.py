"""The engines that deepwood is timed against."""

from bench.peers.compilers import Lleaves, Tl2cgen
from bench.peers.frameworks import CatBoost, LightGbm, ScikitLearn, XgBoost
from bench.peers.nvforest import NvForest
from bench.peers.onedal import OneDal, OneDalForest
from bench.peers.onnx_runtime import OnnxRuntime
from bench.peers.peer import Peer
from bench.peers.ydf import Ydf

PEERS: tuple[Peer, ...] = (
    XgBoost(),
    LightGbm(),
    CatBoost(),
    ScikitLearn(),
    OneDal(),
    OneDalForest(),
    Tl2cgen(),
    Lleaves(),
    Ydf(),
    OnnxRuntime(),
    NvForest(),
)
