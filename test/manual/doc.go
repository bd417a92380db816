// Package manual checks the README, docs and examples: that links resolve, and that cluster files are valid.
package manual
