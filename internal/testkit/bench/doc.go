// Package bench times the built ckpt beside other tools. It has only
// benchmarks: run "make bench", and see docs/performance.md for the method.
package bench
