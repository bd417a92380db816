// Package input reads the files that users name. It reads a bounded amount, also from a pipe or a device, and refuses
// what is plainly not the file that was meant. No error quotes a file's content.
package input

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Limit is the most that is read of one file, in MiB.
type Limit int64

const (
	// Small is for keys, tokens and settings.
	Small Limit = 4
	// Document is for what becomes a cluster file, and is that file's own limit.
	Document Limit = 8
	// Large is for the files of a commit, and for lists that grow with a site, such as known_hosts.
	Large Limit = 64
)

// Read reads to the end, and fails as soon as there is more than the limit.
func Read(from io.Reader, limit Limit) ([]byte, error) {
	most := int64(limit) << 20
	data, err := io.ReadAll(io.LimitReader(from, most+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > most {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB; check that it is the right file", limit)
	}
	return data, nil
}

// ReadFile is os.ReadFile with a limit and CheckContent. Each error is an *os.PathError.
func ReadFile(name string, limit Limit) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readChecked(file, limit)
	if err != nil {
		return nil, pathError(name, err)
	}
	return data, nil
}

// CheckStart is CheckContent for a file that is too large to read, such as a binary.
func CheckStart(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := readChecked(io.LimitReader(file, pointerSize), Small); err != nil {
		return pathError(name, err)
	}
	return nil
}

func readChecked(from io.Reader, limit Limit) ([]byte, error) {
	data, err := Read(from, limit)
	if err != nil {
		return nil, err
	}
	return data, CheckContent(data)
}

func pathError(name string, err error) error {
	if inner, named := errors.AsType[*os.PathError](err); named {
		err = inner.Err
	}
	return &os.PathError{Op: "read", Path: name, Err: err}
}
