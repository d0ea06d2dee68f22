// Empty is the baseline of a Go program's start-up.
package main

func main() {}
