// Package rook stands in for Rook's operator, which cannot run in the lab. It
// keeps Rook's resources on a real API server, and runs a real Ceph daemon for
// as long as its pod runs. It must not import Keelson's own logic, and needs
// the build tag lab.
package rook
