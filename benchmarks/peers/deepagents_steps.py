"""Run by `steps` in deepagents' own environment. Prints the seconds that a question of N steps takes."""

import sys
import time

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver


class Counting(BaseChatModel):
    left: int

    @property
    def _llm_type(self):
        return "counting"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.left -= 1
        calls = [{"name": "look", "args": {"n": self.left}, "id": f"call_{self.left}"}] * (self.left >= 0)
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "Done.", tool_calls=calls))])


def look(n: int) -> str:
    """Look."""
    return f"{n:200}".replace(" ", "x")


if __name__ == "__main__":
    steps, file = int(sys.argv[1]), sys.argv[2]
    with SqliteSaver.from_conn_string(file) as saver:
        agent = create_deep_agent(Counting(left=steps), [look], checkpointer=saver)
        began = time.perf_counter()
        config = {"configurable": {"thread_id": "t"}, "recursion_limit": 10 * steps + 10}
        messages = agent.invoke({"messages": [("user", "Go.")]}, config)["messages"]
        assert (len(messages), messages[-1].content) == (2 * steps + 2, "Done.")
        print(time.perf_counter() - began)
