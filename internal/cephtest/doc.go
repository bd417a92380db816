// Package cephtest runs a real Ceph on loopback, for tests with the build tag
// lab. Its programs come from the lab's cache, and it must touch nothing
// outside that and the test's own directory.
package cephtest
