// What reading a stored emulator image does not need, so that it can be loaded on first use.
export { readAmdgpu } from './amdgpu';
export { FATBIN_MAGIC, readFatbin, readSpirv, SPIRV_MAGIC } from './containers';
export { readCubin } from './cubin';
export { describeForeign } from './foreign';
export { tellOverloadsApart } from './names';
export { isPtx, readPtx } from './ptx';
