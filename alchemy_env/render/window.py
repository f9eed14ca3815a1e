"""The window of the `human` render mode. This is the only use of pygame."""

import time

from alchemy_env.errors import import_extra
from alchemy_env.jit.fields import Array

RENDER_FPS = 4


class Window:
    def __init__(self, title: str) -> None:
        self._title = title
        self._is_open = self._dismissed = False
        self._shown_at = 0.0

    def show(self, pixels: Array) -> None:
        """Show a frame, at most `RENDER_FPS` a second. Once the user closes the window, play goes on unseen."""
        if self._dismissed:
            return
        pygame = import_extra("pygame", "render")
        frame = pygame.surfarray.make_surface(pixels.swapaxes(0, 1))
        if not self._is_open or not pygame.display.get_init():
            pygame.display.init()
            pygame.display.set_caption(self._title)
            pygame.display.set_mode(frame.get_size(), pygame.RESIZABLE)
            self._is_open = True
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self._dismissed = True
            self.close()
            return
        time.sleep(max(0.0, self._shown_at + 1 / RENDER_FPS - time.monotonic()))
        screen = pygame.display.get_surface()
        fitted = frame.get_rect().fit(screen.get_rect())
        screen.blit(pygame.transform.smoothscale(frame.convert(32), fitted.size), fitted)
        pygame.display.flip()
        self._shown_at = time.monotonic()

    def close(self) -> None:
        if self._is_open:
            import_extra("pygame", "render").display.quit()
            self._is_open = False
