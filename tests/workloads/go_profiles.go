// Has Go's runtime write one profile of each kind into a folder. The CPU profile has the label
// "handler", which is "login" or "search".
//
//	go_profiles FOLDER
package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func spin(length time.Duration) (sum int) {
	for end := cpuTime() + length; cpuTime() < end; {
		for i := 0; i < 1000000; i++ {
			sum += i * i
		}
	}
	return sum
}

func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			lock.Lock()
			defer lock.Unlock()
			kept = append(kept, make([]byte, 4<<20))
			time.Sleep(5 * time.Millisecond)
		}()
	}
	group.Wait()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(filepath.Join(os.Args[1], name+".pprof"))
	check(err)
	return file
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	check(pprof.StartCPUProfile(create("cpu")))
	for _, handler := range []string{"login", "search"} {
		pprof.Do(context.Background(), pprof.Labels("handler", handler), func(context.Context) {
			spin(200 * time.Millisecond)
		})
	}
	pprof.StopCPUProfile()
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "mutex", "block", "goroutine", "threadcreate"} {
		check(pprof.Lookup(name).WriteTo(create(name), 0))
	}
}
