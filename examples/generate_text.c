// Answers a question with the model that generate_text.py saved.
//
//   cc examples/generate_text.c -Iinclude -Lbuild/lib -lingle-runtime -o ask
//   LD_LIBRARY_PATH=build/lib ./ask FOLDER "What is a compiler?"

#include "ingle-c/Runtime.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VOCABULARY_SIZE 49152
#define END_OF_TURN 2
#define ANSWER_TOKENS 64
#define MAX_TEXT 4096
#define CHAT                                                                   \
  "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained "  \
  "by Hugging Face<|im_end|>\n<|im_start|>user\n%s<|im_end|>\n"                \
  "<|im_start|>assistant\n"

typedef struct {
  unsigned char size;
  char bytes[255];
} Piece;

static Piece vocabulary[VOCABULARY_SIZE];

static void fail(const char *message) {
  fprintf(stderr, "generate_text: %s\n", message);
  exit(1);
}

static void check(IngleError *error) {
  if (error)
    fail(ingleErrorMessage(error));
}

static void readVocabulary(const char *folder) {
  char path[MAX_TEXT];
  snprintf(path, sizeof path, "%s/vocabulary.bin", folder);
  FILE *file = fopen(path, "rb");
  if (!file)
    fail("the folder has no vocabulary.bin");
  for (Piece *piece = vocabulary; piece < vocabulary + VOCABULARY_SIZE; ++piece)
    if (fread(&piece->size, 1, 1, file) != 1 ||
        fread(piece->bytes, piece->size, 1, file) != 1)
      fail("vocabulary.bin is cut short");
  fclose(file);
}

static int64_t findFirstPrefix(const char *text) {
  int64_t token = 0;
  while (strncmp(text, vocabulary[token].bytes, vocabulary[token].size) != 0)
    if (++token == VOCABULARY_SIZE)
      fail("the question has a byte that no token has");
  return token;
}

static bool joins(const Piece *whole, const Piece *left, const Piece *right) {
  return whole->size == left->size + right->size &&
         memcmp(whole->bytes, left->bytes, left->size) == 0 &&
         memcmp(whole->bytes + left->size, right->bytes, right->size) == 0;
}

// Byte-pair encoding. The vocabulary lists special tokens, then bytes, then
// pairs in the order that they merge. Unlike the real tokenizer, this does not
// split the text into words first. Returns the count of tokens.
static int64_t encode(const char *text, int64_t *tokens) {
  int64_t count = 0;
  for (; *text; text += vocabulary[tokens[count++]].size)
    tokens[count] = findFirstPrefix(text);
  for (int64_t pair = 0; pair < VOCABULARY_SIZE; ++pair) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (kept && joins(&vocabulary[pair], &vocabulary[tokens[kept - 1]],
                        &vocabulary[tokens[i]]))
        tokens[kept - 1] = pair;
      else
        tokens[kept++] = tokens[i];
    }
    count = kept;
  }
  return count;
}

// Appends tokens to the instance's cache, and returns the likeliest next one.
static int64_t predict(IngleInstance *instance, const IngleMethod *method,
                       int64_t *tokens, int64_t count) {
  int64_t shape[] = {1, count};
  DLTensor input = {.data = tokens,
                    .device = {kDLCPU, 0},
                    .ndim = 2,
                    .dtype = {kDLInt, 64, 1},
                    .shape = shape};
  DLManagedTensor *output;
  check(ingleInstanceRun(instance, method, &input, 1, &output, 1));
  const float *logits = output->dl_tensor.data;
  int64_t best = 0;
  for (int64_t token = 1; token < VOCABULARY_SIZE; ++token)
    if (logits[token] > logits[best])
      best = token;
  output->deleter(output);
  return best;
}

int main(int argc, char **argv) {
  if (argc != 3)
    fail("usage: generate_text FOLDER QUESTION");
  char prompt[MAX_TEXT];
  if (snprintf(prompt, sizeof prompt, CHAT, argv[2]) >= MAX_TEXT)
    fail("the question is too long");
  readVocabulary(argv[1]);
  int64_t tokens[MAX_TEXT];
  int64_t count = encode(prompt, tokens);

  IngleProgram *program;
  const IngleMethod *prefill, *decode;
  IngleInstance *instance;
  check(ingleProgramLoad(argv[1], &program));
  check(ingleProgramFindMethod(program, "prefill", &prefill));
  check(ingleProgramFindMethod(program, "decode", &decode));
  check(ingleInstanceCreate(program, /*threads=*/0, &instance));

  for (int step = 0; step < ANSWER_TOKENS; ++step, count = 1) {
    tokens[0] = predict(instance, step ? decode : prefill, tokens, count);
    if (tokens[0] == END_OF_TURN)
      break;
    const Piece *piece = &vocabulary[tokens[0]];
    fwrite(piece->bytes, 1, piece->size, stdout);
    fflush(stdout);
  }
  printf("\n");

  ingleInstanceFree(instance);
  ingleProgramFree(program);
  return 0;
}
