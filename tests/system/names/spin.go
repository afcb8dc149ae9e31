// SPDX-License-Identifier: GPL-2.0-only

// The Go workload of names.test. The build puts the function's name in the place of HOT.
package main

import (
	"os"
	"strconv"
	"syscall"
)

var sink int

//go:noinline
func HOT() {
	for i := 0; i < 3000000; i++ {
		sink += i
	}
}

func usedMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() / 1e6
}

// The argument is the CPU time to spend, in milliseconds.
func main() {
	wanted, _ := strconv.ParseInt(os.Args[1], 10, 64)
	for end := usedMilliseconds() + wanted; usedMilliseconds() < end; {
		HOT()
	}
}
