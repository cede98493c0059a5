// Works in a method whose name ends as gcc's copies of a function do.
package main

type cart struct{ value uint64 }

//go:noinline
func (c *cart) cold() {
	for i := 0; i < 100000000; i++ {
		c.value *= c.value
	}
}

func main() {
	(&cart{3}).cold()
}
