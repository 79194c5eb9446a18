"""A stream dies on one provider and finishes on another. No key: both are simulated."""

from polywire.testing import FakeServer, Reply

START = "The sky is blue because air scatters"
REST = " short wavelengths more than long ones."

with FakeServer(Reply(START, fault="reset", delay=0.1)) as claude, FakeServer(REST) as gpt:
    llm = claude.provider(
        "anthropic/claude-haiku-4-5", fallback=[gpt.provider("openai/gpt-5.4-nano")], recover="continue"
    )
    with llm.stream("Why is the sky blue?") as stream:
        for text in stream.text:
            print(text, end="", flush=True)

result = stream.result
print(f"\n\nFinished by {result.provider}, after:")
for attempt in result.attempts:
    print(f"- {attempt.provider}: {type(attempt.error).__name__}")
