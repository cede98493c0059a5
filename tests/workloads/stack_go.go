// Spends its time in a leaf with no frame, in the allocator and the collector, and in the vDSO.
package main

import (
	"syscall"
	"time"
)

var kept [][]*int

//go:noinline
func leaf(x uint64) uint64 {
	for i := 0; i < 500000; i++ {
		x = x*x + 1
	}
	return x
}

//go:noinline
func middle(depth int) uint64 {
	if depth > 0 {
		return middle(depth-1) + 1
	}
	for i := 0; i < 2000; i++ {
		kept = append(kept[:len(kept)%5000], make([]*int, 100))
		time.Now()
	}
	return leaf(3)
}

func outer(done chan bool) {
	var usage syscall.Rusage
	for usage.Utime.Nano() < 400e6 {
		middle(9)
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go outer(done)
	<-done
}
