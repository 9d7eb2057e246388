package files

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(into []byte) (int, error) { return read(into) }

// limit fails with tooLarge once r has given more than most bytes.
func limit(r io.Reader, most int64, tooLarge error) io.Reader {
	return readerFunc(func(into []byte) (int, error) {
		n, err := r.Read(into)
		if most -= int64(n); most < 0 {
			return 0, tooLarge
		}
		return n, err
	})
}

// blame marks r's errors as the sender's, so that they are not taken for the server's.
func blame(r io.Reader, title string) io.Reader {
	return readerFunc(func(into []byte) (int, error) {
		n, err := r.Read(into)
		if err != nil && !errors.Is(err, io.EOF) {
			err = unreadable(title, err)
		}
		return n, err
	})
}

func unreadable(title string, err error) error {
	_, refused := errors.AsType[*client.Problem](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	if refused || tooLarge || errors.Is(err, context.Canceled) {
		return err
	}
	return service.BadRequest("%s is damaged or cut short (%v); send it again", title, err)
}

// sniffer tells content by its first bytes.
type sniffer struct {
	*bufio.Reader
}

func sniff(r io.Reader) sniffer {
	// Peek forgets an error once it has returned it, so the source repeats it.
	var failure error
	return sniffer{bufio.NewReader(readerFunc(func(into []byte) (n int, _ error) {
		if failure == nil {
			n, failure = r.Read(into)
		}
		return n, failure
	}))}
}

func (s sniffer) startsWith(magic string) bool {
	start, _ := s.Peek(len(magic)) // the next read returns the error
	return string(start) == magic
}

// readTar visits each entry of a tar or tar.gz stream of at most most bytes, unpacked.
func readTar(r io.Reader, title string, most int64, tooLarge error, visit func(*tar.Header, io.Reader) error) error {
	source := sniff(r)
	var stream io.Reader = source
	if source.startsWith("\x1f\x8b") {
		unzipped, err := gzip.NewReader(source)
		if err != nil {
			return unreadable(title, err)
		}
		stream = unzipped
	}
	stream = limit(stream, most, tooLarge)
	archive := tar.NewReader(stream)
	for first := true; ; first = false {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			// gzip's checksum comes after the end of the tar.
			_, err = io.Copy(io.Discard, blame(stream, title))
			return err
		case first && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
			return service.BadRequest("%s is not a whole archive of a known kind; pack it as zip, tar or tar.gz", title)
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return unreadable(title, err)
		}
		if err := visit(header, blame(archive, title)); err != nil {
			return err
		}
	}
}
