package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
)

const (
	// batchChunks stays under both databases' limits on parameters.
	batchChunks = 500
	// batchBytes bounds the content that one request holds in memory.
	batchBytes = 4 << 20
	// renewAfter spares a write for each chunk when the same folder is sent again and again.
	renewAfter = time.Hour
	// codecs is how many chunks are packed or unpacked at once; each codec holds a few MiB.
	codecs = 2
)

var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(codecs),
			zstd.WithWindowSize(client.ChunkBytes), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(codecs), zstd.WithDecoderMaxMemory(2*client.ChunkBytes))
	})
)

// claim returns the sizes of those chunks that the uploader has, and keeps
// them from being collected for most of an upload's life.
func (s *Service) claim(ctx context.Context, who models.Uploader, hashes []string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for batch := range slices.Chunk(hashes, batchChunks) {
		chunks, err := s.db.Read(ctx).ReadyChunks(who, batch)
		if err != nil {
			return nil, err
		}
		now := models.Now()
		if slices.ContainsFunc(chunks, func(c models.UploadChunk) bool { return now.Sub(c.UsedAt) > renewAfter }) {
			// The collector may retire a chunk first, so read again behind the renewal.
			err = s.db.Write(ctx, func(tx *models.Tx) (err error) {
				if err = tx.RenewChunks(blobKeys(chunks), now); err == nil {
					chunks, err = tx.ReadyChunks(who, batch)
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		for _, chunk := range chunks {
			sizes[chunk.Hash] = chunk.Size
		}
	}
	return sizes, nil
}

func blobKeys(chunks []models.UploadChunk) []string {
	keys := make([]string, len(chunks))
	for i, chunk := range chunks {
		keys[i] = chunk.BlobKey
	}
	return keys
}

// chunkWriter stores an uploader's chunks in batches.
type chunkWriter struct {
	service *Service
	who     models.Uploader
	pending map[string][]byte
	bytes   int
	buffer  []byte
}

func (s *Service) newChunkWriter(who models.Uploader) *chunkWriter {
	return &chunkWriter{service: s, who: who, pending: map[string][]byte{}, buffer: make([]byte, client.ChunkBytes)}
}

// write cuts content into chunks, and returns their hashes and its size.
func (w *chunkWriter) write(ctx context.Context, content io.Reader) (hashes []string, size int64, err error) {
	for {
		filled := 0
		// io.ReadFull would report a source that was cut short like one that has ended.
		for filled < len(w.buffer) && err == nil {
			var n int
			n, err = content.Read(w.buffer[filled:])
			filled += n
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		if filled > 0 {
			hash := client.ChunkHash(w.buffer[:filled])
			hashes, size = append(hashes, hash), size+int64(filled)
			if err := w.add(ctx, hash, w.buffer[:filled]); err != nil {
				return nil, 0, err
			}
		}
		if err != nil {
			return hashes, size, nil
		}
	}
}

func (w *chunkWriter) add(ctx context.Context, hash string, data []byte) error {
	if _, ok := w.pending[hash]; !ok {
		w.pending[hash] = slices.Clone(data)
		w.bytes += len(data)
	}
	if w.bytes >= batchBytes || len(w.pending) >= batchChunks {
		return w.flush(ctx)
	}
	return ctx.Err()
}

// flush stores the pending chunks that the uploader does not have yet.
func (w *chunkWriter) flush(ctx context.Context) error {
	pending, s := w.pending, w.service
	w.pending, w.bytes = map[string][]byte{}, 0
	known, err := s.claim(ctx, w.who, slices.Collect(maps.Keys(pending)))
	if err != nil || len(known) == len(pending) {
		return err
	}
	packer, err := encoder()
	if err != nil {
		return err
	}
	var chunks []models.UploadChunk
	blobs := map[string][]byte{}
	for hash, data := range pending {
		if _, ok := known[hash]; !ok {
			// A key is never used twice, so a late delete cannot hit a newer blob.
			key := "code/" + rand.Text()
			blobs[key] = packer.EncodeAll(data, nil)
			chunks = append(chunks, models.UploadChunk{BlobKey: key, Uploader: w.who, Hash: hash, Size: int64(len(data)), UsedAt: models.Now()})
		}
	}
	if err := s.db.Write(ctx, func(tx *models.Tx) error { return tx.CreateChunks(chunks) }); err != nil {
		return err
	}
	if err := s.blobs.Put(ctx, blobs); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *models.Tx) error { return tx.SetChunksReady(blobKeys(chunks)) })
}

// chunkReader reads the content of a sequence of chunks, a batch at a time.
type chunkReader struct {
	ctx     context.Context
	service *Service
	who     models.Uploader
	hashes  []string // not yet begun
	rows    map[string]models.UploadChunk
	packed  map[string][]byte // by blob key
	buffer  []byte
	unread  []byte
}

func (s *Service) newChunkReader(ctx context.Context, who models.Uploader, hashes []string) *chunkReader {
	return &chunkReader{ctx: ctx, service: s, who: who, hashes: hashes}
}

func (r *chunkReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		if len(r.hashes) == 0 {
			return 0, io.EOF
		}
		if err := r.unpackNext(); err != nil {
			return 0, fmt.Errorf("read the chunk %s: %w", r.hashes[0], err)
		}
		r.hashes = r.hashes[1:]
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *chunkReader) unpackNext() error {
	hash := r.hashes[0]
	if r.packed[r.rows[hash].BlobKey] == nil {
		if err := r.fetch(); err != nil {
			return err
		}
	}
	unpacker, err := decoder()
	if err != nil {
		return err
	}
	if r.buffer, err = unpacker.DecodeAll(r.packed[r.rows[hash].BlobKey], r.buffer[:0]); err != nil {
		return err
	}
	if client.ChunkHash(r.buffer) != hash {
		return errors.New("its stored content is damaged")
	}
	r.unread = r.buffer
	return nil
}

// fetch loads the next blobs. It takes about one chunk's worth, since every
// instance of a gang reads at once.
func (r *chunkReader) fetch() error {
	ahead := r.hashes[:min(len(r.hashes), batchChunks)]
	if _, ok := r.rows[ahead[0]]; !ok {
		chunks, err := r.service.db.Read(r.ctx).ReadyChunks(r.who, ahead)
		if err != nil {
			return err
		}
		r.rows = make(map[string]models.UploadChunk, len(chunks))
		for _, chunk := range chunks {
			r.rows[chunk.Hash] = chunk
		}
	}
	var keys []string
	var size int64
	for _, hash := range ahead {
		chunk, ok := r.rows[hash]
		if !ok || size >= client.ChunkBytes {
			break
		}
		keys, size = append(keys, chunk.BlobKey), size+chunk.Size
	}
	if len(keys) == 0 {
		return errors.New("it is missing")
	}
	var err error
	r.packed, err = r.service.blobs.Get(r.ctx, keys)
	return err
}
