"""Code that runs inside the sandbox. It keeps honest hypotheses right; WebAssembly contains the rest."""
